repo:
  namespace: mapsan
  api: v2.0
