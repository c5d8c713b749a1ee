# The tools of the examples. The policy gives nothing but their effect.
version: 1
agents:
  "*":
    tools:
      "get_*": {effect: read}
      "list_*": {effect: read}
      run_tests: {effect: read}
      bash: {effect: write}
      book_room: {effect: write}
      cancel_subscription: {effect: irreversible}
      pay_invoice: {effect: irreversible}
      issue_refund: {effect: irreversible}
      send_sms: {effect: irreversible}
      update_shipping_address: {effect: write}
      revoke_access: {effect: write}
      refill_prescription: {effect: write}
      scale_cluster: {effect: write}
      set_thermostat: {effect: write}
      assign_ticket: {effect: write}
      publish_article: {effect: write}
      schedule_appointment: {effect: write}
      quarantine_host: {effect: write}
      merge_pull_request: {effect: write}
