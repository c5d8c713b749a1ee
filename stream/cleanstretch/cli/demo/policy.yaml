# The policy of the demo's agents. The first two have the default bars for promotion.
version: 1
agents:
  orders-agent:
    budget: {calls: 8}
    gate: {prices: {scripted-model: {input: 3, output: 15}}}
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
    gate: {prices: {scripted-model: {input: 3, output: 15}}}
    tools:
      run_sql: {effect: read, tenant: sql, sql: {argument: sql, dialect: sqlite}}
      credit_invoice:
        effect: write
        tenant: argument
        succeeds: {status: ok}
        rung: approve

  # It runs behind the guard. Its bar is far below the default, so that a rung can be earned while you watch.
  returns-agent:
    bars:
      notify: {runs: 45, days: 0, failure_rate: 0.15, eval_trials: 0}
    gate: {prices: {scripted-model: {input: 3, output: 15}}}
    tools:
      get_order: {effect: read}
      refund_order:
        effect: irreversible
        verify: {by: [get_order], match: [order_id]}
        succeeds: {status: ok}
        rung: approve  # The demo promotes this one.
