"""What the operator relies on, and no source confirms. The manual's list is written from this table."""

from enum import Enum
from typing import NamedTuple


class Needs(Enum):
    NOTHING = "It is tested with `--quick`."
    ENVIRONMENT = "It is tested in the environment."
    DAYS = "It is not tested, since that takes days or more."
    A_SETUP = "It is not tested, since that takes a cell or an extension of your own."


class Facts(NamedTuple):
    needs: Needs
    statement: str
    consequence: str
    """If it is broken."""
    guards_cleanup: bool = False
    """If so, no environment is built unless it has held, because that could not be removed safely."""


class Assumption(Facts, Enum):
    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")

    CONDITIONAL_WRITES = Facts(
        Needs.NOTHING,
        "Azure DNS refuses a write or a delete of a TXT record whose condition does not hold.",
        "Two operators could both own one environment. Do not run the operator.",
        guards_cleanup=True,
    )
    CLAIM_SIZE = Facts(
        Needs.NOTHING,
        "A TXT record keeps 15 metadata values of 256 characters exactly as they were sent.",
        "Claims would be damaged, and their environments could be neither served nor cleaned up. Do not run "
        "the operator.",
        guards_cleanup=True,
    )
    READ_LAG = Facts(
        Needs.NOTHING,
        "A new group, record, deployment or resource can be read within the time that "
        "`TENANT_OPERATOR_SETTLE_TIME` allows.",
        "A deployment could be sent twice, and a cleanup could leave a resource behind. Raise that setting.",
        guards_cleanup=True,
    )
    LIST_LAG = Facts(
        Needs.NOTHING,
        "A resource that can be read is also listed, by its group and by its provider, within that time.",
        "A cleanup could overlook a new foreign resource, and delete it with the group. Raise that setting.",
    )
    TEMPLATE_EXPIRY = Facts(
        Needs.NOTHING,
        "ARM deploys a template that is in time, and refuses one that has expired.",
        "A former leader's late deployment could undo a newer one. If ARM refuses both, set "
        "`TENANT_OPERATOR_EXPIRE_TEMPLATES` to false.",
    )
    CORRELATION = Facts(
        Needs.NOTHING,
        "A nested deployment has the correlation id of its parent.",
        "What an extension makes without the operator's tag counts as foreign, and stops its cleanup.",
    )
    JOBS = Facts(
        Needs.ENVIRONMENT,
        "A managed environment that names no mode accepts jobs.",
        "No Tenant can have a migration, a scheduled job or an export.",
    )
    OTHER_GROUPS = Facts(
        Needs.ENVIRONMENT,
        "A managed environment accepts a process from another resource group.",
        "Shared tenants cannot be built. Dedicated ones are not affected.",
    )
    COMMAND = Facts(
        Needs.ENVIRONMENT,
        "A job runs its command and arguments with no shell, and reads Succeeded when that exits with 0.",
        "Every migration and export fails. First check that the environment may pull the test's image.",
    )
    FAILURE_ENDS = Facts(
        Needs.ENVIRONMENT,
        "An execution that exits with an error, or runs past its timeout, ends as Failed.",
        "A failed migration seems to run for ever, and holds up later releases, a suspension and a cleanup.",
    )
    DATABASE_SIGN_IN = Facts(
        Needs.ENVIRONMENT,
        "The tenant's identity can sign in to its private server, and create a table in its database.",
        "Apps cannot use their database with an Entra token. Try `database.auth: Password`.",
    )
    BLOB_ACCESS = Facts(
        Needs.ENVIRONMENT,
        "By the end of an onboarding, the tenant's identity can write blobs through the private endpoint.",
        "Apps cannot use their storage account, or can only some time after they have started.",
    )
    PLAIN_VALUES = Facts(
        Needs.ENVIRONMENT,
        "A process gets a variable's value as it was sent, with no `$(NAME)` expanded.",
        "A value that holds `$(NAME)`, and probably one that holds `$$`, is changed on its way to the app.",
    )
    SECRET_VALUES = Facts(
        Needs.ENVIRONMENT,
        "A process gets a secret's value as it was sent, with no `$(NAME)` expanded.",
        "The same happens to a Secret's value. Generated values and passwords hold no `$`, so they are safe.",
    )
    TRIGGER_CHANGE = Facts(
        Needs.ENVIRONMENT,
        "A PATCH can turn a scheduled job into a manual one.",
        "A tenant with a scheduled job cannot be suspended, offboarded or restored.",
    )
    PATCH_MERGES = Facts(
        Needs.ENVIRONMENT,
        "A PATCH of a job leaves alone the settings and secrets that it does not name.",
        "Suspending a tenant, or binding a customer's domain, could take its processes' secrets away.",
    )
    EXECUTIONS_GO_ON = Facts(
        Needs.ENVIRONMENT,
        "An execution that is running when its job is made manual goes on to its end.",
        "A suspension or a restore cuts a scheduled job's run short.",
    )
    HOSTNAME_ANALYSIS = Facts(
        Needs.ENVIRONMENT,
        "Azure's analysis of a hostname names the target of its CNAME.",
        "The operator cannot tell which tenant a customer's domain points at, and has only its TXT record to "
        "go by.",
    )
    PARAMETER_RESET = Facts(
        Needs.ENVIRONMENT,
        "Writing `azure.extensions` with the source `system-default` empties it.",
        "The last entry that you take out of `database.extensions` stays allowed.",
    )
    STOPPED_PAGE = Facts(
        Needs.ENVIRONMENT,
        "Where no app is running, Azure answers with a 404 page that the operator recognises.",
        "A failed onboarding could be taken for one that has served, and be kept where it should be deleted.",
    )
    RESTORED_SIGN_IN = Facts(
        Needs.ENVIRONMENT,
        "The tenant's identity can be made an administrator of a restored server, and can sign in there.",
        "Restores fail. Until that is mended, keep dumps of your own.",
    )
    RESTORED_UPDATE = Facts(
        Needs.ENVIRONMENT,
        "A restored server accepts an ordinary write that no longer names its source.",
        "A restored tenant's database cannot be resized, and a restore with a password or a standby fails.",
    )
    MAJOR_UPGRADE = Facts(
        Needs.ENVIRONMENT,
        "A deployment that raises a server's version upgrades it in place.",
        "Raising `database.version` has no effect, or fails. Upgrade the server by hand.",
    )
    LOGINS_DATABASE = Facts(
        Needs.ENVIRONMENT,
        "An Entra administrator can use a database that the password login owns.",
        "The class's `databaseAdminGroup` cannot work in the database of a Tenant that has a password.",
    )
    NOTHING_FOREIGN = Facts(
        Needs.ENVIRONMENT,
        "Azure and its policies add nothing to a tenant's group that would stop its cleanup.",
        "Every cleanup stops with ForeignResources. Add the type to the class's "
        "`cleanup.disposableResourceTypes`.",
    )
    STOPPED_SERVER_GOES = Facts(
        Needs.ENVIRONMENT,
        "Azure deletes a stopped server, or says at once that it must be started first.",
        "The erasure of an offboarded tenant stalls until you start its server.",
    )
    PLATFORM_GROUP_GOES = Facts(
        Needs.ENVIRONMENT,
        "Azure removes a managed environment's `ME_` group with it.",
        "A cleanup stalls, and keeps the network, until Azure's support has removed that group.",
    )
    ROLES = Facts(
        Needs.ENVIRONMENT,
        "The roles in `deploy/azure` are enough. Only a run with the operator's identity shows this.",
        "Tenants wait for the missing right, and fail at their deadline. Add it to the role.",
    )
    QUIET_PERIOD = Facts(
        Needs.DAYS,
        "What a cancelled or timed-out deployment had begun shows within `TENANT_OPERATOR_QUIET_PERIOD`.",
        "A resource could appear after its cleanup, and be billed. `tenantctl audit` finds its group.",
    )
    EXECUTION_HISTORY = Facts(
        Needs.DAYS,
        "Azure goes on listing the latest executions of a manual job.",
        "After a Tenant's status is lost, a migration that has succeeded runs once more.",
    )
    RENEWAL = Facts(
        Needs.DAYS,
        "Azure renews a managed certificate before its end, while the app runs and its records are right.",
        "A hostname stops answering when its certificate ends. An alert warns of that beforehand.",
    )
    IDLE_ENVIRONMENT = Facts(
        Needs.DAYS,
        "When Azure deletes a managed environment after 90 idle days, it deletes no data with it.",
        "A tenant that is suspended for that long could not be resumed.",
    )
    VAULT_REFERENCES = Facts(
        Needs.A_SETUP,
        "Container Apps reads a secret from a closed Key Vault through its private endpoint.",
        "An extension's `keyVaultSecretOutput` needs a vault that is open to all networks.",
    )
    WILDCARD_RENEWAL = Facts(
        Needs.A_SETUP,
        "A cell's wildcard certificate can be replaced while apps are bound to it.",
        "The tenants of that cell stop answering when the certificate ends.",
    )
    CELL_HOSTNAMES = Facts(
        Needs.A_SETUP,
        "A managed environment binds as many hostnames as its cell has tenants and domains.",
        "Later tenants of a large cell never become Ready. Lower its `maxTenants`.",
    )
