"""The operator's pages for accounts. Roles belong to campaigns, so groups and model permissions do not apply."""

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User

admin.site.unregister([Group, User])


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):
    introduction = "Every account of this installation. Roles are set in each campaign, under People."
    add_label = "Add a user"
    list_filter = ("is_staff", "is_superuser", "is_active")
    readonly_fields = ("last_login", "date_joined")
    fieldsets = (
        (None, {"fields": ("username", "password", "first_name", "last_name", "email")}),
        ("Access", {"fields": ("is_active", "is_staff", "is_superuser", "last_login", "date_joined")}),
    )
