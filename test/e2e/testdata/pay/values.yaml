version: v1
allowed: v[1-3]
errorRate: "0"
release: true
