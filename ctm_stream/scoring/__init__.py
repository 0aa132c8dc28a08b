"""What responses and corrections do to a partition's state. No log, server or clock."""
