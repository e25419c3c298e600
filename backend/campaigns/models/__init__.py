from backend.campaigns.models.activity import AuditEntry, Usage
from backend.campaigns.models.campaigns import Campaign, Term, validate_time_zone
from backend.campaigns.models.members import (
    ACTIVE_ROLES,
    Invitation,
    Member,
    Role,
    Token,
    TokenTombstone,
    generate_invitation_code,
    get_default_expiry,
)
from backend.campaigns.models.questions import Question, QuestionTranslation, XlsformCells

__all__ = [
    "ACTIVE_ROLES",
    "AuditEntry",
    "Campaign",
    "Invitation",
    "Member",
    "Question",
    "QuestionTranslation",
    "Role",
    "Term",
    "Token",
    "TokenTombstone",
    "Usage",
    "XlsformCells",
    "generate_invitation_code",
    "get_default_expiry",
    "validate_time_zone",
]
