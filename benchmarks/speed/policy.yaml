# The agent in stories.py. The budget is high enough for its longest run.
version: 1
agents:
  support-agent:
    tenant: {key: tenant_id, value: acme, shared_tables: [countries]}
    budget: {calls: 20000, tokens: 100000000, duration: 24h}
    only_listed_tools: true
    tools:
      get_customer: {effect: read, tenant: argument}
      search_orders: {effect: read, tenant: argument}
      get_order: {effect: read, tenant: argument}
      track_parcel: {effect: read, tenant: argument}
      run_sql: {effect: read, tenant: sql, sql: {argument: sql, dialect: postgres}}
      refund_order:
        effect: irreversible
        tenant: argument
        verify: {by: [get_order], match: [order_id]}
        succeeds: {status: ok}
        claims: [refund]
        rung: notify
      send_email:
        effect: irreversible
        tenant: argument
        recipients: {arguments: [to], trusted_fields: [email]}
        claims: [email]
        rung: notify
