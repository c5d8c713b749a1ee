version: 1
agents:
  support-agent:
    tools:
      get_order: {effect: read}
      refund_order:
        effect: irreversible
        rung: approve
        verify: {by: [get_order], match: [order_id]}
