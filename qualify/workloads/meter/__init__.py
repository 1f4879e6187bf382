"""Any command under the budget, the attempt cap, the deadline and the route lock."""
