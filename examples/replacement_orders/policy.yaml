version: 1
agents:
  replacement-agent:
    only_listed_tools: true
    tools:
      get_order: {effect: read}
      list_replacements: {effect: read}
      create_replacement:
        effect: irreversible
        verify: {by: [get_order], match: [order_id]}
        succeeds: {status: created}
        retry: {status_by: [list_replacements]}
        rung: {production: approve, "*": autonomous}
    gate:
      budget: {latency: 30s}
