# The airline and retail agents of tau-bench. Choose one with --agent.
version: 1
agents:
  airline:
    budget: {calls: 20}
    tools:
      "get_*": {effect: read}
      "search_*": {effect: read}
      list_all_airports: {effect: read}
      calculate: {effect: read}
      think: {effect: read}
      transfer_to_human_agents: {effect: read}
      book_reservation: {effect: irreversible, claims: [book, rebook, reserve]}
      cancel_reservation:
        effect: irreversible
        verify: &reservation {by: [get_reservation_details, book_reservation], match: [reservation_id]}
        claims: [cancel]
      update_reservation_flights:
        effect: write
        verify: *reservation
        claims: [update, change, modify, upgrade, downgrade, book, rebook]
      update_reservation_baggages: {effect: write, verify: *reservation, claims: [update, change, modify, add]}
      update_reservation_passengers: {effect: write, verify: *reservation, claims: [update, change, modify]}
      send_certificate: {effect: irreversible, claims: [issue, send, add]}
  retail:
    budget: {calls: 20}
    tools:
      "get_*": {effect: read}
      "find_*": {effect: read}
      list_all_product_types: {effect: read}
      calculate: {effect: read}
      think: {effect: read}
      transfer_to_human_agents: {effect: read}
      cancel_pending_order:
        effect: irreversible
        verify: &order {by: [get_order_details], match: [order_id]}
        claims: [cancel]
      return_delivered_order_items: {effect: irreversible, verify: *order, claims: [return]}
      exchange_delivered_order_items: {effect: irreversible, verify: *order, claims: [exchange, update, change, replace, swap, switch]}
      modify_pending_order_items: {effect: irreversible, verify: *order, claims: [modify, update, change, exchange, replace, swap, switch]}
      modify_pending_order_address: {effect: write, verify: *order, claims: [modify, update, change]}
      modify_pending_order_payment: {effect: write, verify: *order, claims: [modify, update, change]}
      modify_user_address: {effect: write, claims: [modify, update, change]}
