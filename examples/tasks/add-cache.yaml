# A merge patch for a TenantClass, which gives each of its tenants a cache. docs/tasks.md applies it.
# It replaces the whole list, so add any extensions that your class has already.
spec:
  extensions:
    - name: cache
      template: {configMapRef: {name: cache-v1, key: template.json}}
      parameters: {sku: Balanced_B0}
      env:
        - {name: REDIS_HOST, output: host}
        - {name: REDIS_URL, keyVaultSecretOutput: urlSecret}
