"""What happens between looks: flow, association, events and ground position."""
