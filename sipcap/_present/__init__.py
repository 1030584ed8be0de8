"""Every sentence about a capture and its verdict, and the summary that holds them."""
