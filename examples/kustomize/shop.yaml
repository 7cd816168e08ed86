apiVersion: tenantoperator.io/v1alpha1
kind: TenantApp
metadata:
  name: shop
spec:
  image: registry.example.com/shop
  envFrom:
    - secretRef: {name: shop-settings}
---
apiVersion: tenantoperator.io/v1alpha1
kind: Tenant
metadata:
  name: hooli
spec:
  app: {ref: shop}
