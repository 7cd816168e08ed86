"""`tenantctl selftest`: one throw-away environment, and what it shows of the real Azure."""
