"""What every part shares: events, receipts, the policy, errors and limits."""
