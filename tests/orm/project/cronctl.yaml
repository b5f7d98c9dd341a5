lease: {ttl: 3, renew: 1}
lifecycle:
  tenants: {table: shop_org, day: billing_day}
exclude: [checks.py]
