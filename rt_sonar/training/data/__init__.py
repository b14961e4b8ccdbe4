"""Reading labelled data, and finding which of its trains are independent."""
