"""The pages about people: /people for admins and auditors, and /account for everyone."""
