version: 1
agents:
  refund-agent:
    tools:
      get_order: {effect: read}
      refund_order:
        effect: irreversible
        verify: {by: [get_order], match: [order_id]}
        succeeds: {status: refunded}
        rung: approve
