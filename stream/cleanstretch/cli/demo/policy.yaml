# The policy of the demo's two agents. The bars for promotion are the defaults.
version: 1
agents:
  orders-agent:
    budget: {calls: 8}
    tools:
      get_order: {effect: read}
      list_orders: {effect: read}
      track_parcel: {effect: read}
      search_help: {effect: read}
      update_address:
        effect: write
        verify: {by: [get_order], match: [order_id]}
        succeeds: {status: ok}
        rung: approve
      refund_order:
        effect: irreversible
        verify: {by: [get_order], match: [order_id]}
        succeeds: {status: ok}
        rung: approve
      cancel_order:
        effect: irreversible
        verify: {by: [get_order], match: [order_id]}
        succeeds: {status: ok}
        rung: approve

  billing-agent:
    tenant: {key: tenant_id, attribute: tenant.id}
    budget: {calls: 6}
    tools:
      run_sql: {effect: read, tenant: sql, sql: {argument: sql, dialect: sqlite}}
      credit_invoice:
        effect: write
        tenant: argument
        succeeds: {status: ok}
        rung: approve
