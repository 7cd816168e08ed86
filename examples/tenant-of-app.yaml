# The TenantApp in tenantapp.yaml says what runs. The Tenant says how big.
apiVersion: tenantoperator.io/v1alpha1
kind: Tenant
metadata:
  name: tailspin
spec:
  app:
    ref: desk
    cpu: 1
    maxReplicas: 5
    env:
      - {name: THEME, value: dark}  # wins over the TenantApp's
