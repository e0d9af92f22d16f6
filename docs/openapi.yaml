openapi: 3.0.3
info:
  title: kld
  version: "1"
  description: x-least-caller is the least role, or kind of caller, that a route admits. api.md has the rules that routes share.
security: [{bearer: []}, {basic: []}]
paths:
  /healthz:
    get:
      summary: The process lives
      x-least-caller: anyone
      security: []
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
    head:
      summary: As GET, without a body
      x-least-caller: anyone
      security: []
      responses:
        "200": {description: OK}
        default: {description: An error}
  /readyz:
    get:
      summary: PostgreSQL answers
      x-least-caller: anyone
      security: []
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
    head:
      summary: As GET, without a body
      x-least-caller: anyone
      security: []
      responses:
        "200": {description: OK}
        default: {description: An error}
  /metrics:
    get:
      summary: Prometheus metrics
      x-least-caller: anyone
      security: []
      responses:
        "200": {description: OK, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    x-lock: LOCK with a Lock takes the lock. It needs the write role.
    x-unlock: UNLOCK with a Lock releases it, and without a body forces it. It needs the write role.
    get:
      summary: Read the state
      x-least-caller: read
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Write the state
      x-least-caller: write
      parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/applyQuery"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Version"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: As POST, for a backend whose update_method is PUT
      x-least-caller: write
      parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/applyQuery"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Version"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Hide the state
      x-least-caller: admin
      parameters: [{$ref: "#/components/parameters/ID"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/lock:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Take the lock
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Lock"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Release the lock, as UNLOCK does
      x-least-caller: write
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/size:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: Measure the state's file, compact as OpenTofu sends it and indented as Terraform does
      description: From 8 MiB on, the indented size may be scaled from a version of the last hour whose size was within 1%.
      x-least-caller: view
      responses:
        "200": {description: OK, content: {application/json: {schema: {type: object, properties: {compact: {type: integer}, indented: {type: integer}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/status:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: The head, the lock, running applies and kept saves
      x-least-caller: view
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/versions:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List versions, newest first
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Versions"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/versions/{version}:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/version"}]
    get:
      summary: Read a version, by number or RFC 3339 time
      x-least-caller: read
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/closure:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: What some addresses reach
      x-least-caller: view
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ClosureRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Closure"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/slice:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: A closure with its rows
      x-least-caller: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ClosureRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Slice"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/survey:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Find what a configuration does not declare
      x-least-caller: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SurveyRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Survey"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/presence:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Find which of some addresses hold anything
      x-least-caller: view
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Presence"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Presence"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/plans:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Report a plan, for the metrics
      x-least-caller: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PlanReport"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/origins:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Record which files declare what
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Provenance"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/record/compare:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Find where the record differs from a configuration
      x-least-caller: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RecordRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Record"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/record:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    put:
      summary: Replace the whole record, on the caller's word
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReplaceRecord"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/drift:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List the instances that have drifted, with the age of the checks
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Drift"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Report a check for drift
      x-least-caller: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DriftReport"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/drift/queue:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List all parts that can drift, each with its turn
      x-least-caller: read
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DriftQueue"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/drift/claims:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Take, renew or release a run's claim on some parts
      x-least-caller: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DriftClaim"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DriftGrant"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/applies:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List applies, newest first
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Applies"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Take the reservations of a plan
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/BeginApply"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/applies/{apply}/heartbeat:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/apply"}]
    post:
      summary: Renew the lease
      x-least-caller: write
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/applies/{apply}/finish:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/apply"}]
    post:
      summary: Record the outcome, or abort
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/FinishApply"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Apply"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/applies/{apply}/state:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/apply"}]
    get:
      summary: Read the slice; the apply's own token may too
      x-least-caller: write
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Save the slice; the apply's own token may too
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: As POST, for a backend whose update_method is PUT
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/applies/{apply}/lock:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/apply"}]
    post:
      summary: Renew the lease; the apply's own token may too
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Lock"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Free the reservations; the apply's own token may too
      x-least-caller: write
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/resources:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List instances
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/type"}, {$ref: "#/components/parameters/module"}, {$ref: "#/components/parameters/provider"}, {$ref: "#/components/parameters/pattern"}, {$ref: "#/components/parameters/target"}, {$ref: "#/components/parameters/attribute"}, {$ref: "#/components/parameters/at"}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Resources"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/resource:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: Describe one instance
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/address"}, {$ref: "#/components/parameters/at"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Resource"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/history:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List the changes to one instance, or to a root output as output.NAME, newest first
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/address"}, {name: follow, in: query, description: Go on at the address from which the object was moved, schema: {type: boolean}}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/blame:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: Say which version last changed each value of an instance, or of a root output as output.NAME
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/address"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Blame"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/precedents:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Find the last apply, and the applies that a plan would undo
      x-least-caller: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PrecedentsRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Precedents"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/diff:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: Compare two versions; limit counts blocks, and a page ends early if their changes are large
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/from"}, {$ref: "#/components/parameters/to"}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Diff"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/rollback:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Preview or apply a rollback
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RollbackRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Repair"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/remove:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Preview or apply the removal of modules, resources or instances
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RemoveRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Repair"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/rename:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Preview or apply a move to another address in the state
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RenameRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Repair"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/move:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Preview or apply a move to another state; the caller needs the role write in its environment too
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/MoveRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StateMove"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/outputs:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: A state file with the root outputs and no resource
      description: Whoever has the role outputs in an environment with which the state is shared may call this too. The role view may not.
      x-least-caller: outputs
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
        default: {$ref: "#/components/responses/Error"}
    head:
      summary: Whether the outputs have changed
      x-least-caller: outputs
      responses:
        "200":
          description: OK
          headers:
            Kld-Outputs-Commit: {description: A commit since which no output has changed, schema: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/shares/{recipient}:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/recipient"}]
    put:
      summary: Open the outputs to another environment
      x-least-caller: admin
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Close them again
      x-least-caller: admin
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments/{environment}/shares:
    parameters: [{$ref: "#/components/parameters/environment"}]
    get:
      summary: List the shares of the environment's states
      x-least-caller: admin
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Shares"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/readers:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List the states that read this one, of those that the caller may view
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Readers"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/links:
    get:
      summary: List which states read which, where the caller may view both
      x-least-caller: any token
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Links"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/uses:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    put:
      summary: Say which outputs of other states the configuration takes
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/OutputUses"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/recoveries:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Upload a save for recovery
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/KeptSave"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/recoveries/{recovery}:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/recovery"}]
    get:
      summary: Read a kept save
      x-least-caller: read
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StateFile"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Dismiss a kept save
      x-least-caller: write
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/recoveries/{recovery}/merge:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/recovery"}]
    post:
      summary: Preview or apply its merge
      x-least-caller: write
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/MergeRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Repair"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/overview:
    get:
      summary: The states that the caller may view, with what is going on in each
      x-least-caller: any token
      parameters:
        - {name: name, in: query, schema: {type: string}, description: "A part of ENVIRONMENT/NAME"}
        - {name: only, in: query, schema: {type: string}, description: "applying, locked, drifted, kept or deleted"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/search:
    get:
      summary: Find instances in all states, by address or by id
      x-least-caller: any token
      parameters:
        - {name: q, in: query, schema: {type: string}, description: "Words of an address, or a whole id"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Search"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/search:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: Find instances by words of their addresses
      x-least-caller: view
      parameters:
        - {name: q, in: query, schema: {type: string}, description: "Words of an address"}
        - {name: module, in: query, schema: {type: string}, description: "A module instance, and those below it"}
        - {name: type, in: query, schema: {type: string}, description: "A type that the module itself declares"}
        - {name: block, in: query, schema: {type: string}, description: "A block, in all instances of its module"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Search"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/contents:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: What a module instance holds, by module and type
      x-least-caller: view
      parameters:
        - {name: module, in: query, schema: {type: string}, description: "By default the root"}
        - {name: order, in: query, schema: {type: string}, description: "change or drift; by default the largest come first"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Contents"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/neighbours:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: A small graph of the dependencies and dependents of an address
      x-least-caller: view
      parameters:
        - {name: address, in: query, required: true, schema: {type: string}, description: "A module, a resource or an instance"}
        - {name: side, in: query, schema: {type: string}, description: "dependency or dependent, to which within and skip apply"}
        - {name: within, in: query, schema: {type: string}, description: "A module to unfold"}
        - {name: skip, in: query, schema: {type: integer}, description: "As a node has given it"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Neighbours"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/output-values:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List the root outputs, value by value
      x-least-caller: view
      parameters:
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/OutputValues"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/drift/findings:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: List findings, without counting the coverage
      x-least-caller: view
      parameters:
        - {name: address, in: query, schema: {type: string}, description: "Only the finding of this instance"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Findings"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/drift/coverage:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: How well the checks cover the state, as last counted
      x-least-caller: view
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/CountedCoverage"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/waits:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    get:
      summary: Who keeps asking for the lock or for reservations
      x-least-caller: view
      parameters:
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Waits"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/applies/{apply}:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}, {$ref: "#/components/parameters/apply"}]
    get:
      summary: An apply with its reservations
      x-least-caller: view
      parameters:
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ReservedApply"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/states/{environment}/{state}/reveal:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/state"}]
    post:
      summary: Read one value, and audit that
      x-least-caller: read
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RevealRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Revealed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/whoami:
    get:
      summary: The caller and its roles
      x-least-caller: any token
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments:
    get:
      summary: List the environments that the caller reaches
      x-least-caller: any token
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Environments"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create an environment
      x-least-caller: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Name"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Name"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments/{environment}:
    parameters: [{$ref: "#/components/parameters/environment"}]
    delete:
      summary: Delete an empty environment, with its grants and tokens
      description: The answer is 409 while any of its states has a version, a lock, a running apply or a kept save.
      x-least-caller: operator
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments/{environment}/states:
    parameters: [{$ref: "#/components/parameters/environment"}]
    get:
      summary: List states
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/deleted"}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/States"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments/{environment}/resources:
    parameters: [{$ref: "#/components/parameters/environment"}]
    get:
      summary: List instances across states
      x-least-caller: view
      parameters: [{$ref: "#/components/parameters/type"}, {$ref: "#/components/parameters/module"}, {$ref: "#/components/parameters/provider"}, {$ref: "#/components/parameters/pattern"}, {$ref: "#/components/parameters/attribute"}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Resources"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments/{environment}/audit:
    parameters: [{$ref: "#/components/parameters/environment"}]
    get:
      summary: The environment's audit trail
      x-least-caller: admin
      parameters: [{$ref: "#/components/parameters/stateQuery"}, {$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/action"}, {$ref: "#/components/parameters/since"}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments/{environment}/grants:
    parameters: [{$ref: "#/components/parameters/environment"}]
    get:
      summary: List grants
      x-least-caller: admin
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Grants"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments/{environment}/grants/{member}:
    parameters: [{$ref: "#/components/parameters/environment"}, {$ref: "#/components/parameters/member"}]
    put:
      summary: Give a role
      x-least-caller: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/GrantRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Grant"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Take it away
      x-least-caller: admin
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/members:
    get:
      summary: List members
      x-least-caller: operator
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Members"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Add a member
      x-least-caller: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Name"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Name"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/members/{member}:
    parameters: [{$ref: "#/components/parameters/member"}]
    delete:
      summary: Remove a member, with grants and tokens
      x-least-caller: operator
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tokens:
    get:
      summary: List the tokens that the caller manages
      x-least-caller: any token
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Tokens"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a token; a personal one needs the operator
      x-least-caller: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TokenRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tokens/{token}:
    parameters: [{$ref: "#/components/parameters/token"}]
    delete:
      summary: Revoke a token by id; members may revoke their own
      x-least-caller: admin
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tokens/{token}/renew:
    parameters: [{$ref: "#/components/parameters/token"}]
    post:
      summary: Extend a personal token; members may renew their own
      description: The secret stays the same, and is not in the reply. The answer is 409 if the token cannot be renewed.
      x-least-caller: admin
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tokens/exchange:
    post:
      summary: Exchange a job's identity token for a short-lived token
      x-least-caller: anyone
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Exchange"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/trusts:
    get:
      summary: List the trusts that the caller manages
      x-least-caller: any token
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Trusts"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a trust; the first for an issuer needs the operator
      x-least-caller: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TrustRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Trust"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/trusts/{trust}:
    parameters: [{$ref: "#/components/parameters/trust"}]
    delete:
      summary: Remove a trust, and end the tokens of its jobs
      x-least-caller: admin
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sign-in/start:
    post:
      summary: The provider's page at which a person signs in
      x-least-caller: anyone
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SignInStart"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/SignInPage"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sign-in/finish:
    post:
      summary: Redeem the provider's code for a short-lived personal token
      x-least-caller: anyone
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SignInFinish"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/environments/{environment}/group-grants:
    parameters: [{$ref: "#/components/parameters/environment"}]
    get:
      summary: List the grants to groups
      x-least-caller: admin
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/GroupGrants"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Give a group a role
      x-least-caller: admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/GroupGrant"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/GroupGrant"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Take it away
      x-least-caller: admin
      parameters: [{$ref: "#/components/parameters/group"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/audit:
    get:
      summary: The whole audit trail
      x-least-caller: operator
      parameters: [{$ref: "#/components/parameters/stateQuery"}, {$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/action"}, {$ref: "#/components/parameters/since"}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/cursor"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic}
  responses:
    Error: {description: A refusal or a failure, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
  parameters:
    environment: {name: environment, in: path, required: true, schema: {type: string}}
    state: {name: state, in: path, required: true, schema: {type: string}}
    version: {name: version, in: path, required: true, schema: {type: string}}
    apply: {name: apply, in: path, required: true, schema: {type: string}}
    recipient: {name: recipient, in: path, required: true, schema: {type: string}, description: "An environment"}
    recovery: {name: recovery, in: path, required: true, schema: {type: string}}
    member: {name: member, in: path, required: true, schema: {type: string}}
    token: {name: token, in: path, required: true, schema: {type: string}}
    trust: {name: trust, in: path, required: true, schema: {type: string}}
    group: {name: group, in: query, required: true, schema: {type: string}, description: "A group of the provider"}
    limit: {name: limit, in: query, schema: {type: integer}, description: "Items on a page"}
    cursor: {name: cursor, in: query, schema: {type: string}, description: "The `next` of the page before"}
    ID: {name: ID, in: query, schema: {type: string}, description: "The lock that the writer holds"}
    applyQuery: {name: apply, in: query, schema: {type: string}, description: "The full apply that the version belongs to"}
    type: {name: type, in: query, schema: {type: string}, description: "A resource type"}
    module: {name: module, in: query, schema: {type: string}, description: "A module, and those below it"}
    provider: {name: provider, in: query, schema: {type: string}, description: "A type, a source or an address; `.ALIAS` may follow"}
    pattern: {name: address, in: query, schema: {type: string}, description: "An address, with * for any text"}
    attribute: {name: attribute, in: query, schema: {type: string}, description: "PATH=VALUE; may be repeated; needs the read role"}
    at: {name: at, in: query, schema: {type: string}, description: "A version number or an RFC 3339 time"}
    address: {name: address, in: query, required: true, schema: {type: string}, description: "The address of an instance"}
    from: {name: from, in: query, required: true, schema: {type: string}, description: "A version or a time"}
    to: {name: to, in: query, schema: {type: string}, description: "A version or a time; by default the head"}
    deleted: {name: deleted, in: query, schema: {type: string}, description: "true to list deleted states too"}
    stateQuery: {name: state, in: query, schema: {type: string}, description: "A state's name"}
    actor: {name: actor, in: query, schema: {type: string}, description: "An actor, with or without its kind, as member:oncall-1 or oncall-1"}
    since: {name: since, in: query, schema: {type: string}, description: "The earliest time, in RFC 3339"}
    target: {name: target, in: query, schema: {type: string}, description: "The address of a module, a resource or an instance"}
    action: {name: action, in: query, schema: {type: string}, description: "The start of an action"}
  schemas:
    Empty:
      type: object
    StateFile:
      type: object
      properties:
        version: {type: integer}
        serial: {type: integer}
        lineage: {type: string}
    Overview:
      type: object
      properties:
        totals: {$ref: "#/components/schemas/Totals"}
        states: {type: array, items: {$ref: "#/components/schemas/StateSummary"}}
        empty_environments: {type: array, items: {type: string}}
        next: {type: string}
    Totals:
      type: object
      properties:
        states: {type: integer}
        instances: {type: integer}
        locked: {type: integer}
        running_applies: {type: integer}
        kept_saves: {type: integer}
        drifted: {type: integer}
    StateSummary:
      allOf:
        - {$ref: "#/components/schemas/State"}
        - type: object
          properties:
            locked: {type: boolean}
            running_applies: {type: integer}
            kept_saves: {type: integer}
            drifted: {type: integer}
    Search:
      type: object
      properties:
        owners: {type: array, items: {$ref: "#/components/schemas/Match"}}
        more_owners: {type: boolean}
        ids_not_searched: {type: array, items: {type: string}}
        matches: {type: array, items: {$ref: "#/components/schemas/Match"}}
        skipped: {type: array, items: {$ref: "#/components/schemas/StateName"}}
        next: {type: string}
    Match:
      type: object
      properties:
        state: {$ref: "#/components/schemas/StateName"}
        address: {type: string}
        since_version: {type: integer}
        tainted: {type: boolean}
    StateName:
      type: object
      properties:
        environment: {type: string}
        name: {type: string}
    Contents:
      type: object
      properties:
        version: {type: integer}
        instances: {type: integer}
        total: {type: integer}
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        next: {type: string}
    Group:
      type: object
      properties:
        module: {type: string}
        type: {type: string}
        instances: {type: integer}
        drifted: {type: integer}
        since_version: {type: integer}
        changed_at: {type: string, format: date-time}
    Neighbours:
      type: object
      properties:
        version: {type: integer}
        dependencies: {type: integer}
        dependents: {type: integer}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        edges: {type: array, items: {$ref: "#/components/schemas/Edge"}}
    Node:
      type: object
      properties:
        address: {type: string}
        skip: {type: integer}
        why: {type: string}
        blocks: {type: integer}
    Edge:
      type: object
      properties:
        from: {type: integer}
        to: {type: integer}
    OutputValues:
      type: object
      properties:
        version: {type: integer}
        outputs: {type: array, items: {$ref: "#/components/schemas/OutputValue"}}
        next: {type: string}
    OutputValue:
      type: object
      properties:
        name: {type: string}
        values: {type: array, items: {$ref: "#/components/schemas/AttributeChange"}}
    Findings:
      type: object
      properties:
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        next: {type: string}
    CountedCoverage:
      type: object
      properties:
        instances: {type: integer}
        unchecked: {type: integer}
        oldest_check: {type: string, format: date-time, nullable: true}
        oldest_check_age: {type: number}
        counted_at: {type: string, format: date-time}
    Waits:
      type: object
      properties:
        waits: {type: array, items: {$ref: "#/components/schemas/Wait"}}
        more: {type: boolean}
    Wait:
      type: object
      properties:
        id: {type: string}
        holder: {type: string}
        actor: {type: string}
        who: {type: string}
        reason: {type: string}
        since: {type: string, format: date-time}
    ReservedApply:
      allOf:
        - {$ref: "#/components/schemas/Apply"}
        - type: object
          properties:
            writes: {type: array, items: {type: string}}
            reads: {type: array, items: {type: string}}
    RevealRequest:
      type: object
      properties:
        address: {type: string}
        path: {type: string}
        at: {type: string}
    Revealed:
      type: object
      properties:
        version: {type: integer}
        values: {type: array, items: {$ref: "#/components/schemas/AttributeChange"}}
    Lock:
      type: object
      properties:
        ID: {type: string}
        Operation: {type: string}
        Info: {type: string}
        Who: {type: string}
        Version: {type: string}
        Created: {type: string}
        Path: {type: string}
    Error:
      type: object
      properties:
        error: {$ref: "#/components/schemas/ErrorDetail"}
    ErrorDetail:
      type: object
      properties:
        code: {type: string}
        message: {type: string}
        suggestions: {type: array, items: {type: string}}
    Size:
      type: object
      properties:
        instances: {type: integer}
        bytes: {type: integer}
    Version:
      type: object
      properties:
        version: {type: integer}
        commit: {type: string}
        serial: {type: integer}
        lineage: {type: string}
        format: {type: string, enum: [v4, v3, encrypted]}
        kind: {type: string, enum: [write, apply, rollback, recover, edit, move]}
        actor: {type: string}
        apply: {type: string}
        created_at: {type: string}
        instances: {type: integer}
        bytes: {type: integer}
        source: {$ref: "#/components/schemas/Source"}
    Versions:
      type: object
      properties:
        versions: {type: array, items: {$ref: "#/components/schemas/Version"}}
        deleted: {type: boolean}
        next: {type: string}
    State:
      type: object
      allOf: [{$ref: "#/components/schemas/Version"}]
      properties:
        environment: {type: string}
        name: {type: string}
        deleted: {type: boolean}
    States:
      type: object
      properties:
        states: {type: array, items: {$ref: "#/components/schemas/State"}}
        next: {type: string}
    HeldLock:
      type: object
      properties:
        id: {type: string}
        actor: {type: string}
        who: {type: string}
        operation: {type: string}
        since: {type: string}
    Status:
      type: object
      properties:
        head: {$ref: "#/components/schemas/State"}
        lock: {$ref: "#/components/schemas/HeldLock"}
        applies: {type: array, items: {$ref: "#/components/schemas/Apply"}}
        recoveries: {type: array, items: {$ref: "#/components/schemas/Recovery"}}
        drifted: {type: integer, description: Instances that are known to have drifted.}
        max_body: {type: integer, description: The most bytes in a state file that kld accepts.}
    Finding:
      type: object
      required: [address, change]
      properties:
        address: {type: string}
        change: {type: string, enum: [update, delete]}
        attributes: {type: array, items: {type: string}, description: Paths. The role view gets only their first steps.}
    Drift:
      type: object
      properties:
        drift: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        coverage:
          type: object
          description: On the first page, unless nothing in the state can drift.
          properties:
            instances: {type: integer, description: Those that can drift.}
            unchecked: {type: integer, description: Those that have never been checked.}
            oldest_check: {type: string, format: date-time, nullable: true}
            oldest_check_age: {type: number, description: In seconds.}
        next: {type: string}
    Parts:
      type: array
      description: Each is one key of a for_each, or else a resource with all the indexes of its count.
      items: {type: string}
    DriftQueue:
      type: object
      properties:
        at: {type: string, format: date-time}
        parts:
          type: array
          items:
            type: object
            properties:
              address: {type: string}
              instances: {type: integer}
              turn: {type: integer, description: The lowest have waited longest.}
    DriftClaim:
      type: object
      required: [run, parts]
      properties:
        run: {type: string, format: uuid}
        parts: {$ref: "#/components/schemas/Parts"}
        since: {type: string, format: date-time, description: The queue's time. What has been checked since is not granted.}
        release: {type: boolean}
    DriftGrant:
      type: object
      properties:
        parts: {$ref: "#/components/schemas/Parts"}
        seconds: {type: number, description: How long the claim lasts.}
    DriftReport:
      type: object
      properties:
        age: {type: number, description: Seconds since the check began.}
        checked: {$ref: "#/components/schemas/Parts"}
        whole: {type: boolean, description: Every part was checked.}
        failed: {$ref: "#/components/schemas/Parts"}
        applied: {type: boolean, description: The check was the plan of an apply that has succeeded.}
        mended: {type: array, items: {type: string}, description: The instances that this apply has changed.}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        version: {type: integer, description: What the findings were compared with.}
        commit: {type: string, format: uuid}
    Keys:
      type: array
      description: Narrows module calls and resources to some of their for_each keys, at most 100,000 in all.
      items:
        type: object
        properties:
          of: {type: string, description: "A module call or a resource, without any key."}
          keys: {type: array, items: {type: string}}
    ClosureRequest:
      type: object
      properties:
        addresses: {type: array, items: {type: string}}
        direction: {type: string, enum: [dependencies, dependents, both]}
        exclude: {type: array, items: {type: string}}
        keys: {$ref: "#/components/schemas/Keys"}
        depth: {type: integer}
        limit: {type: integer}
        brief: {type: boolean}
        outputs: {type: array, items: {type: string}}
    ClosureBlock:
      type: object
      properties:
        address: {type: string}
        why: {type: string, enum: [requested, dependency, dependent]}
        via: {type: string}
        provider: {type: string}
        dependencies: {type: array, items: {type: string}}
    Closure:
      type: object
      properties:
        version: {type: integer}
        commit: {type: string}
        resources: {type: array, items: {type: string}}
        missing: {type: array, items: {type: string}}
        blocks: {type: array, items: {$ref: "#/components/schemas/ClosureBlock"}}
        omitted: {type: integer}
        narrowed: {type: boolean, description: The request had keys and they were heeded.}
    Slice:
      type: object
      allOf: [{$ref: "#/components/schemas/Closure"}]
      properties:
        state: {$ref: "#/components/schemas/StateFile"}
        slice: {$ref: "#/components/schemas/Size"}
        trunk: {$ref: "#/components/schemas/Size"}
    DeclaredModule:
      type: object
      properties:
        blocks: {type: array, items: {type: string}}
        calls: {type: object}
    SurveyRequest:
      type: object
      properties:
        modules: {type: array, items: {$ref: "#/components/schemas/DeclaredModule"}}
        outputs: {type: array, items: {type: string}}
        paths: {type: array, items: {type: string}}
    Origin:
      type: object
      properties:
        symbol: {type: string}
        file: {type: string}
        source: {type: string}
    Survey:
      type: object
      properties:
        head: {$ref: "#/components/schemas/Version"}
        orphans: {type: array, items: {type: string}}
        orphan_outputs: {type: array, items: {type: string}}
        unfinished: {type: array, items: {type: object, properties: {id: {type: string}, writes: {$ref: "#/components/schemas/Selection"}, keys: {$ref: "#/components/schemas/Keys"}}}}
        origins: {type: array, items: {$ref: "#/components/schemas/Origin"}}
    Presence:
      type: object
      properties:
        addresses: {type: array, items: {type: string}, description: "A missing key stands for every key"}
        module_instances: {type: array, items: {type: string}, description: "A missing key means that the call has none"}
    Unit:
      type: object
      properties:
        symbol: {type: string, description: "A block, output.NAME or another declaration, without keys"}
        part: {type: string, description: "The block, or the declaration's module, with keys; absent for all of it"}
    Fingerprint:
      type: object
      allOf: [{$ref: "#/components/schemas/Unit"}]
      properties:
        digest: {type: string, format: byte, description: "1 to 64 bytes; absent if the entry is void"}
        voided: {type: string, enum: [apply, write, upstream]}
        reads: {type: array, items: {type: object, properties: {from: {type: string}, attribute: {type: string}}}}
        mark: {$ref: "#/components/schemas/Mark"}
    Settlement:
      type: object
      properties:
        scheme: {type: integer}
        salt: {type: string, format: byte, description: "1 to 64 bytes"}
        whole: {type: boolean}
        fingerprints: {type: array, items: {$ref: "#/components/schemas/Fingerprint"}}
        forget: {type: array, items: {$ref: "#/components/schemas/Unit"}}
    RecordRequest:
      type: object
      properties:
        scheme: {type: integer}
        buckets: {type: string, format: byte, description: "512 sums of 8 bytes each; absent to ask only for the salt"}
    Record:
      type: object
      properties:
        exists: {type: boolean}
        salt: {type: string, format: byte}
        head: {$ref: "#/components/schemas/Version"}
        differing: {type: array, items: {type: integer}}
        entries: {type: array, items: {$ref: "#/components/schemas/Fingerprint"}}
    ReplaceRecord:
      type: object
      properties:
        settlement: {$ref: "#/components/schemas/Settlement"}
        commit: {type: string}
    PlanReport:
      type: object
      properties:
        mode: {type: string, enum: [reduced, widened, full]}
        reasons: {type: array, items: {type: string}}
    Provenance:
      type: object
      properties:
        origins: {type: array, items: {$ref: "#/components/schemas/Origin"}}
        forget: {type: array, items: {type: string}}
    Selection:
      type: object
      properties:
        blocks: {type: array, items: {type: string}}
        outputs: {type: array, items: {type: string}}
    BeginApply:
      type: object
      properties:
        id: {type: string}
        mode: {type: string, enum: [reduced, widened, full]}
        scope: {type: array, items: {type: string}}
        version: {type: integer}
        commit: {type: string}
        serial: {type: integer}
        writes: {$ref: "#/components/schemas/Selection"}
        reads: {$ref: "#/components/schemas/Selection"}
        keys: {$ref: "#/components/schemas/Keys"}
        checks: {type: array, items: {type: string}}
        who: {type: string}
        token_hash: {type: string}
        source: {$ref: "#/components/schemas/Source"}
        moves: {type: array, maxItems: 10000, items: {type: object, properties: {from: {type: string}, to: {type: string}}}}
    Lease:
      type: object
      properties:
        lease_seconds: {type: number}
        narrowed: {type: boolean, description: The apply has begun with the keys of its request.}
    FinishApply:
      type: object
      properties:
        outcome: {type: string, enum: [succeeded, failed, interrupted, aborted]}
        resumes: {type: array, items: {type: string}}
        settlement: {$ref: "#/components/schemas/Settlement"}
    Apply:
      type: object
      properties:
        id: {type: string}
        actor: {type: string}
        who: {type: string}
        mode: {type: string}
        scope: {type: array, items: {type: string}}
        outcome: {type: string, enum: [running, expired, released, succeeded, failed, interrupted, aborted]}
        base_version: {type: integer}
        versions: {type: array, items: {type: integer}}
        started_at: {type: string}
        unsettled: {type: string, description: "Why the settlement was left out; only in the reply to finish"}
        ended_at: {type: string}
        exclusive: {type: integer}
        shared: {type: integer}
        keys: {$ref: "#/components/schemas/Keys"}
        source: {$ref: "#/components/schemas/Source"}
    Applies:
      type: object
      properties:
        applies: {type: array, items: {$ref: "#/components/schemas/Apply"}}
        next: {type: string}
    Instance:
      type: object
      properties:
        state: {type: string}
        address: {type: string}
        type: {type: string}
        provider: {type: string}
        tainted: {type: boolean}
        deposed: {type: string}
        since_version: {type: integer}
    Resources:
      type: object
      properties:
        version: {type: integer}
        resources: {type: array, items: {$ref: "#/components/schemas/Instance"}}
        skipped: {type: array, items: {type: string}, description: "States that are encrypted or in format 3"}
        next: {type: string}
    Resource:
      type: object
      properties:
        version: {type: integer}
        address: {type: string}
        instance: {type: object}
        deposed: {type: array, items: {type: object}}
        provider: {type: string}
        dependencies: {type: array, items: {type: string}}
        dependents: {type: array, items: {type: string}}
        more_dependents: {type: integer}
        files: {type: array, items: {type: string}}
    AttributeChange:
      type: object
      properties:
        path: {type: string}
        before: {}
        after: {}
        sensitive: {type: boolean}
    HistoryEvent:
      type: object
      properties:
        version: {type: integer}
        change: {type: string, enum: [create, update, delete]}
        created_at: {type: string}
        actor: {type: string}
        kind: {type: string}
        attributes: {type: array, items: {$ref: "#/components/schemas/AttributeChange"}}
        source: {$ref: "#/components/schemas/Source"}
        moved_from: {type: string, description: The older events are those of this address.}
        moved_from_state: {type: string, description: "The state of moved_from, if that is another than the event's"}
        moved_to: {type: string, description: The address in another state to which a deletion took the object}
        moved_to_state: {type: string}
        state: {type: string, description: "The state of the event and of its version, if that is another than the one asked about"}
    Source:
      type: object
      description: Where a plan came from, as its client says. Each text has at most 2,000 bytes.
      properties:
        commit: {type: string, description: The full name of a git commit}
        branch: {type: string}
        dirty: {type: boolean}
        variable_files: {type: array, maxItems: 1000, items: {type: string}}
        job_url: {type: string}
        message: {type: string}
    Blame:
      type: object
      properties:
        address: {type: string}
        version: {type: integer}
        attributes:
          type: array
          items:
            type: object
            description: Without a version, the change lies in versions that were pruned or that kld cannot see into.
            properties:
              path: {type: string}
              value: {}
              sensitive: {type: boolean}
              version: {type: integer}
              created_at: {type: string}
              actor: {type: string}
              kind: {type: string}
              source: {$ref: "#/components/schemas/Source"}
              address: {type: string, description: "The object's address at the time, if it was another"}
              state: {type: string, description: "The object's state at the time, and that of the version, if it was another"}
    Mark:
      type: string
      description: A signed 64-bit number that digests a unit's configuration. 0 stands for a unit that is absent.
    MarkedUnit:
      type: object
      allOf: [{$ref: "#/components/schemas/Unit"}]
      properties:
        mark: {$ref: "#/components/schemas/Mark"}
    PrecedentsRequest:
      type: object
      properties:
        units: {type: array, items: {$ref: "#/components/schemas/MarkedUnit"}}
    Precedent:
      type: object
      properties:
        apply: {type: string}
        actor: {type: string}
        source: {$ref: "#/components/schemas/Source"}
    Precedents:
      type: object
      properties:
        last: {$ref: "#/components/schemas/Precedent"}
        reversals:
          type: array
          items: {type: object, allOf: [{$ref: "#/components/schemas/MarkedUnit"}], properties: {undoes: {$ref: "#/components/schemas/Precedent"}}}
    History:
      type: object
      properties:
        history: {type: array, items: {$ref: "#/components/schemas/HistoryEvent"}}
        pruned_through: {type: integer}
        next: {type: string}
    Difference:
      type: object
      properties:
        address: {type: string}
        change: {type: string, enum: [create, update, delete]}
        attributes: {type: array, items: {$ref: "#/components/schemas/AttributeChange"}}
    Diff:
      type: object
      properties:
        from: {type: integer}
        to: {type: integer}
        changes: {type: array, items: {$ref: "#/components/schemas/Difference"}}
        next: {type: string}
    RollbackRequest:
      type: object
      properties:
        addresses: {type: array, items: {type: string}}
        whole_state: {type: boolean}
        to: {type: integer}
        apply: {type: boolean}
        expect_version: {type: integer}
    RemoveRequest:
      type: object
      properties:
        addresses: {type: array, items: {type: string}}
        apply: {type: boolean}
        expect_version: {type: integer}
    RenameRequest:
      type: object
      properties:
        from: {type: string}
        to: {type: string}
        apply: {type: boolean}
        expect_version: {type: integer}
    MoveRequest:
      type: object
      required: [addresses, to]
      properties:
        addresses: {type: array, items: {type: string}}
        to: {type: string, description: "The target, as ENVIRONMENT/NAME. It need not exist."}
        as: {type: array, items: {type: string}, description: "The new address of each of addresses, in order. A dot is the root module."}
        apply: {type: boolean}
        expect_version: {type: integer}
        expect_target_version: {type: integer, description: 0 expects a target that has never been written or is deleted.}
        id: {type: string, description: "A UUID. Once a request with one has been applied, the same request gets the same answer."}
    StateMove:
      type: object
      allOf: [{$ref: "#/components/schemas/Repair"}]
      properties:
        target:
          type: object
          properties:
            state: {type: string}
            current_version: {type: integer}
            new_version: {type: integer}
        cut_dependencies:
          type: array
          maxItems: 2000
          items:
            type: object
            properties:
              dependent: {type: string}
              dependency: {type: string}
              dependent_moves: {type: boolean, description: "Otherwise the dependency moves, and the dependent stays."}
              partly: {type: boolean, description: Some instances of the dependency end up in the same state as the dependent.}
        more_cut_dependencies: {type: boolean}
    MergeRequest:
      type: object
      properties:
        apply: {type: boolean}
        prefer: {type: string, enum: [save, state]}
        expect_version: {type: integer}
    RepairChange:
      type: object
      properties:
        address: {type: string}
        action: {type: string, enum: [restore, replace, remove, move, no-op]}
        to: {type: string}
        attributes: {type: array, items: {$ref: "#/components/schemas/AttributeChange"}}
        conflict: {type: boolean}
    Repair:
      type: object
      properties:
        current_version: {type: integer}
        target_version: {type: integer}
        applied: {type: boolean}
        new_version: {type: integer}
        changes: {type: array, items: {$ref: "#/components/schemas/RepairChange"}}
        omitted: {type: integer}
        warnings: {type: array, items: {type: string}}
        notice: {type: string}
    KeptSave:
      type: object
      properties:
        id: {type: string}
    Recovery:
      type: object
      properties:
        id: {type: string}
        apply: {type: string}
        lock_id: {type: string}
        actor: {type: string}
        reason: {type: string}
        instances: {type: integer}
        created_at: {type: string}
    Caller:
      type: object
      properties:
        kind: {type: string}
        actor: {type: string}
        token_id: {type: string}
        roles: {type: object}
        expires_at: {type: string}
        short_lived: {type: boolean, description: The token is that of a job or a sign-in}
    Name:
      type: object
      properties:
        name: {type: string}
    Named:
      type: object
      properties:
        name: {type: string}
        created_at: {type: string}
    Environments:
      type: object
      properties:
        environments: {type: array, items: {$ref: "#/components/schemas/Named"}}
        next: {type: string}
    Members:
      type: object
      properties:
        members: {type: array, items: {$ref: "#/components/schemas/Named"}}
        next: {type: string}
    Shares:
      type: object
      properties:
        shares:
          type: array
          items:
            type: object
            properties:
              state: {type: string, description: ENVIRONMENT/NAME}
              recipient: {type: string}
              created_by: {type: string}
              created_at: {type: string, format: date-time}
        next: {type: string}
    OutputsTaken: {type: array, nullable: true, items: {type: string}, description: "The outputs that the reader takes, or null if that may be any"}
    Readers:
      type: object
      properties:
        readers:
          type: array
          items:
            type: object
            properties:
              state: {type: string, description: ENVIRONMENT/NAME}
              outputs: {$ref: "#/components/schemas/OutputsTaken"}
        shared_out_of_view: {type: boolean, description: The outputs are open to an environment that the caller may not view}
        next: {type: string}
    Links:
      type: object
      properties:
        links:
          type: array
          items:
            type: object
            properties:
              reader: {type: string, description: ENVIRONMENT/NAME}
              source: {type: string, description: ENVIRONMENT/NAME}
              outputs: {$ref: "#/components/schemas/OutputsTaken"}
              source_deleted: {type: boolean}
        next: {type: string}
    OutputUses:
      type: object
      properties:
        uses:
          type: array
          items:
            type: object
            required: [block]
            properties:
              block: {type: string, description: A terraform_remote_state}
              key: {type: string, description: 'One key, such as ["eu"]. Without it, the use holds for every instance.'}
              outputs: {type: array, items: {type: string}}
              any: {type: boolean, description: Other outputs may be taken too}
        partial: {type: boolean, description: The earlier uses still count}
    GrantRequest:
      type: object
      properties:
        role: {type: string, enum: [outputs, view, read, write, admin]}
    Grant:
      type: object
      properties:
        environment: {type: string}
        member: {type: string}
        role: {type: string}
    Grants:
      type: object
      properties:
        grants: {type: array, items: {$ref: "#/components/schemas/Grant"}}
        next: {type: string}
    TokenRequest:
      type: object
      properties:
        kind: {type: string, enum: [automation, personal, job], description: A job token comes only from an exchange}
        environment: {type: string}
        role: {type: string}
        member: {type: string}
        description: {type: string}
        expires_at: {type: string}
        renewable_until: {type: string, description: The latest expiry that renewing can give a personal token}
    Token:
      type: object
      allOf: [{$ref: "#/components/schemas/TokenRequest"}]
      properties:
        id: {type: string}
        created_by: {type: string}
        created_at: {type: string}
        last_used_at: {type: string}
        signed_in: {type: boolean}
        trust: {type: string}
        subject: {type: string}
        token: {type: string}
    TrustRequest:
      type: object
      required: [issuer, audience, claims, environment, role]
      properties:
        issuer: {type: string}
        audience: {type: string}
        claims: {type: object, description: The exact JSON value of each claim}
        environment: {type: string}
        role: {type: string}
        description: {type: string}
    Trust:
      type: object
      allOf: [{$ref: "#/components/schemas/TrustRequest"}]
      properties:
        id: {type: string}
        created_by: {type: string}
        created_at: {type: string}
    Trusts:
      type: object
      properties:
        trusts: {type: array, items: {$ref: "#/components/schemas/Trust"}}
        next: {type: string}
    Exchange:
      type: object
      required: [jwt, environment]
      properties:
        jwt: {type: string}
        environment: {type: string}
    SignInStart:
      type: object
      required: [redirect_uri, state, code_challenge]
      properties:
        redirect_uri: {type: string, description: An http URL on loopback}
        state: {type: string}
        code_challenge: {type: string, description: The S256 challenge of a PKCE verifier}
    SignInPage:
      type: object
      properties:
        url: {type: string}
    SignInFinish:
      type: object
      required: [redirect_uri, code, code_verifier]
      properties:
        redirect_uri: {type: string}
        code: {type: string}
        code_verifier: {type: string}
    GroupGrant:
      type: object
      required: [group, role]
      properties:
        environment: {type: string, readOnly: true}
        group: {type: string}
        role: {type: string}
    GroupGrants:
      type: object
      properties:
        group_grants: {type: array, items: {$ref: "#/components/schemas/GroupGrant"}}
        next: {type: string}
    Tokens:
      type: object
      properties:
        tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}
        next: {type: string}
    AuditEvent:
      type: object
      properties:
        id: {type: integer}
        created_at: {type: string}
        actor: {type: string}
        action: {type: string}
        environment: {type: string}
        state: {type: string}
        detail: {type: string}
    Audit:
      type: object
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/AuditEvent"}}
        next: {type: string}
