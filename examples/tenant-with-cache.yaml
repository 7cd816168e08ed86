# A Tenant that asks for the optional extension in tenantclass.yaml, in a larger size.
# In the sandbox, first give the class its cache, as "Add an extension" in docs/tasks.md does.
apiVersion: tenantoperator.io/v1alpha1
kind: Tenant
metadata:
  name: umbrella
spec:
  app:
    image: registry.example.com/shop:1.0
  extensions:
    cache:
      parameters: {sku: Balanced_B1}
