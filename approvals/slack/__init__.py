"""What comes in from Slack: clicks and commands. What goes out is a channel of `notifications`."""
