version: 1
agents:
  harbour:
    tools:
      get_boat: {effect: read}
      assign_berth:
        effect: write
        verify: {by: [get_boat], match: [boat]}
        claims: [assigned]
      charge_fee:
        effect: irreversible
        rung: approve
        verify: {by: [get_boat], match: [boat]}
    rules:
      - name: fee_too_high
        when: step.tool == "charge_fee" && step.arguments.euros > 500
        severity: line
        message: A fee may be at most 500 euros.
