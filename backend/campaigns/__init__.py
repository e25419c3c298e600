"""Campaigns, their vocabularies, members, permissions, invitations, rate limits and quotas."""
