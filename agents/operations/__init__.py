"""What an operator needs when something is wrong: the state of the installation, and a brake."""
