# Served as /openapi.json. bodies.py holds each request to its schema here, and tests hold the answers to theirs.
openapi: 3.1.0
info:
  title: callvet
  version: ""  # the package's, filled in at start
  description: >-
    Checks an LLM's tool calls against business rules. A refused call is a 200 whose verdict is not ok.
    Any other status means that there is no verdict, so the tool must not run.
security:
  - agent: []

paths:
  /v1/check:
    post:
      operationId: check
      summary: Check one tool call
      description: A verdict that is ok has spent its budgets and its approval, unless `dry_run` is set.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CheckRequest"}
            example:
              tool: transfer
              arguments: '{"payee": "SH-1001", "amount": 12.50, "currency": "CNY"}'
              context: {user_id: u1}
      responses:
        "200":
          description: The verdict. Run the tool only if `ok`, and only on `arguments`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CheckResult"}
          links:
            release:
              operationId: release
              requestBody: {id: $response.body#/id}
        "400": &bad {$ref: "#/components/responses/BadRequest"}
        "401": &unauthorized {$ref: "#/components/responses/Unauthorized"}
        "403": &forbidden {$ref: "#/components/responses/Forbidden"}
        "413": &large {$ref: "#/components/responses/TooLarge"}
        "500": &fault {$ref: "#/components/responses/InternalError"}
  /v1/release:
    post:
      operationId: release
      summary: Give back the budgets of a call whose tool did nothing
      description: It works once, within a day, on any server with the same state store. It is safe to repeat.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ReleaseRequest"}
      responses:
        "200":
          description: Whether this request gave anything back.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ReleaseResult"}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "413": *large
        "500": *fault
        "503": &down {$ref: "#/components/responses/StoreUnavailable"}
  /v1/tools:
    post:
      operationId: listTools
      summary: The definitions to send to the model
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ToolsRequest"}
      responses:
        "200":
          description: That provider's `tools` list, for this caller.
          content:
            application/json:
              schema:
                type: array
                items: {type: object, additionalProperties: true}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "413": *large
        "500": *fault
  /v1/approvals:
    get:
      operationId: listApprovals
      summary: The calls that wait in the inbox
      security:
        - agent: []
        - approver: []
      responses:
        "200":
          description: The undecided requests, oldest first.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Approval"}
        "401": *unauthorized
        "403": *forbidden
        "500": *fault
        "503": *down
  /v1/approvals/{id}:
    post:
      operationId: decide
      summary: Approve or deny a call
      security:
        - approver: []
      parameters:
        - name: id
          in: path
          required: true
          description: An `id` from the inbox, which is also the `approval` of the verdict that asked.
          schema: {type: string}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DecisionRequest"}
      responses:
        "200":
          description: The request as it now stands.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Approval"}
        "400": *bad
        "401": *unauthorized
        "403": *forbidden
        "404":
          description: No request has this id. It may have expired.
          content: &error
            application/json:
              schema: {$ref: "#/components/schemas/Error"}
        "409":
          description: It has been decided already, and the first decision stands.
          content: *error
        "413": *large
        "500": *fault
        "503": *down
  /v1/status:
    get:
      operationId: status
      summary: The revision in force, and any edit that was refused
      responses:
        "200":
          description: The status of the worker that answered.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "401": *unauthorized
        "403": *forbidden
        "500": *fault
  /healthz:
    get:
      operationId: health
      summary: Whether the server is alive
      description: It does not ask the state store, since a restart would not mend that.
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}
        "403": *forbidden
  /metrics:
    get:
      operationId: metrics
      summary: Counts for Prometheus
      responses:
        "200":
          description: The sums over all workers, since the server started.
          content:
            text/plain:
              schema: {type: string}
        "401": *unauthorized
        "403": *forbidden
        "500": *fault
  /openapi.json:
    get:
      operationId: openapi
      summary: This description
      responses:
        "200":
          description: An OpenAPI 3.1 document.
          content:
            application/json:
              schema: {type: object, additionalProperties: true}
        "401": *unauthorized
        "403": *forbidden
        "500": *fault

components:
  securitySchemes:
    agent: {type: http, scheme: bearer, description: The token in CALLVET_TOKEN.}
    approver: {type: http, scheme: bearer, description: The token in CALLVET_APPROVER_TOKEN.}

  responses:
    BadRequest:
      description: The request is malformed. The message says how.
      content: *error
    Unauthorized:
      description: The token is missing or unknown.
      content: *error
    Forbidden:
      description: >-
        This token may not do this, or `by` is the caller. The refusal of a `Host` or an `Origin` is plain text.
      content:
        <<: *error
        text/plain:
          schema: {type: string}
    TooLarge:
      description: The body has more than 16 MiB, or more than 1,000,000 commas and opening brackets.
      content: *error
    InternalError:
      description: callvet has a fault, and its log says where.
      content: *error
    StoreUnavailable:
      description: The state store cannot be reached. It is safe to send the same request again.
      content: *error

  schemas:
    CheckRequest:
      type: object
      required: [tool]
      additionalProperties: false
      properties:
        tool: {type: string, description: The name that the model gave.}
        arguments:
          description: >-
            The model's raw JSON text, or the object that it stands for. Anything else that a model may send gets a
            verdict too. A number keeps all its digits, and is never rounded.
        context: &context
          type: [object, "null"]
          additionalProperties: true
          description: Trusted data from the host, such as `user_id`. Never take it from the model.
        now:
          type: [string, "null"]
          format: date-time
          pattern: ^(19[7-9]|[2-8][0-9]{2})[0-9]-[0-9]{2}-[0-9]{2}[Tt ][0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]+)?([Zz]|[-+][0-9]{2}:[0-5][0-9])$
          description: In place of the clock, for tests. It also chooses the period whose budgets are spent.
        truncated:
          type: [boolean, "null"]
          description: True if the provider cut the reply off. The call is rejected, however whole it looks.
        dry_run:
          type: [boolean, "null"]
          description: Judge budgets and approvals, but spend none.
        approved:
          type: [string, "null"]
          description: The `approval` of an earlier verdict, once a person has agreed. With an inbox it approves nothing.
        conversation:
          type: [string, "null"]
          description: An id for the conversation. Budgets `per` conversation count under it.
        history:
          type: [array, "null"]
          items: {}
          description: >-
            The conversation so far, as messages of OpenAI, Anthropic, Gemini, Bedrock or MCP, or as the events
            `{user}` and `{tool, arguments, result, error}`. A message of no known format is a 400.
    ReleaseRequest:
      type: object
      required: [id]
      additionalProperties: false
      properties:
        id: {type: string, pattern: "^[0-9a-f]{32}$", description: The `id` of a verdict.}
    ToolsRequest:
      type: object
      required: [format]
      additionalProperties: false
      properties:
        format: {type: string, enum: [openai, openai-responses, anthropic, gemini, bedrock, mcp]}
        strict:
          type: [boolean, "null"]
          description: Fit each schema to the provider's strict mode, where it can be.
        context: *context
    DecisionRequest:
      type: object
      required: [decision, by]
      additionalProperties: false
      properties:
        decision: {type: string, enum: [approve, deny]}
        by: {type: string, pattern: \S, description: Who decides. A caller cannot approve their own call.}
        reason:
          type: [string, "null"]
          description: Why it is denied, which the model and the user are told. An approval keeps none.

    Verdict:
      type: object
      required: [status, ok, tool, arguments, proposed, approval, problems, corrections, revision, feedback]
      properties:
        status: {type: string, enum: [pass, warn, corrected, confirm, reject]}
        ok: {type: boolean, description: "True for `pass`, `warn` and `corrected`."}
        tool: {type: string, description: The resolved name. Run this tool.}
        arguments:
          type: [object, "null"]
          additionalProperties: true
          description: What to run the tool on, or null unless `ok`. The values are real, except under `observed`.
        proposed:
          type: [object, "null"]
          additionalProperties: true
          description: For `confirm`, what a person is asked to approve, with sensitive values masked.
        approval:
          type: [string, "null"]
          description: For `confirm`, the token to send as `approved`, or the request's id in the inbox.
        problems:
          type: array
          items: {$ref: "#/components/schemas/Problem"}
        corrections:
          type: array
          items: {$ref: "#/components/schemas/Correction"}
        revision: {type: string, description: A hash of the rules' content.}
        feedback: {type: string, description: What to tell the model. It is empty for a plain pass.}
    CheckResult:
      allOf:
        - $ref: "#/components/schemas/Verdict"
        - type: object
          required: [user_message, id]
          properties:
            user_message: {type: string, description: "What to tell the end user, if anything."}
            id: {type: string, pattern: "^[0-9a-f]{32}$", description: What /v1/release takes.}
            observed:
              $ref: "#/components/schemas/Verdict"
              description: In observe mode, the verdict that enforcing would give.
    Problem:
      type: object
      required: [path, rule, code, severity, message, suggestions, choices, source]
      properties:
        path: {type: string, description: "The argument, or empty for the whole call."}
        rule: {type: string}
        code: {type: string, description: "Such as `missing`, `over_budget` or `store_unavailable`."}
        severity: {type: string, enum: [reject, confirm, warn, log]}
        message: {type: string}
        suggestions: {type: array, items: {}}
        choices: {type: array, items: {}}
        source: {type: string, description: The rule's file and line.}
    Correction:
      type: object
      required: [path, before, after, reason]
      properties:
        path: {type: string}
        before: {}
        after: {}
        reason: {type: string, description: "Such as `alias`, `type` or `key`."}
    ReleaseResult:
      type: object
      required: [released]
      properties:
        released:
          type: boolean
          description: False if the id is unknown, or the call spent nothing, was released already, or is over a day old.
    Approval:
      type: object
      required: [id, tool, arguments, caller, reasons, asked_at, state, by, reason]
      properties:
        id: {type: string}
        tool: {type: string}
        arguments: {type: object, additionalProperties: true, description: With declared secrets masked.}
        caller: {type: object, additionalProperties: true}
        reasons:
          type: array
          items: {type: string}
        asked_at: {type: string, format: date-time}
        state: {type: string, enum: [waiting, approved, denied, used]}
        by: {type: string, description: Who decided.}
        reason: {type: string, description: The reason for a denial.}
    Status:
      type: object
      required: [revision, loaded_at, counting_since, diagnostics, unused, held_back]
      properties:
        revision: {type: string}
        loaded_at: {type: string, format: date-time}
        counting_since:
          type: [string, "null"]
          format: date-time
          description: When the state store was first used.
        diagnostics:
          type: array
          items: {$ref: "#/components/schemas/Diagnostic"}
          description: The mistakes of a refused edit, until it is mended.
        unused:
          type: array
          items: {$ref: "#/components/schemas/Diagnostic"}
          description: The lists and values that no rule reads.
        held_back:
          type: array
          items: {type: string}
          description: The files whose last good content is in force.
    Diagnostic:
      type: object
      required: [file, line, column, message, hint]
      properties:
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
        message: {type: string}
        hint: {type: string}
    Health:
      type: object
      required: [ok]
      properties:
        ok: {type: boolean}
    Error:
      type: object
      required: [error, message]
      properties:
        error:
          type: string
          enum:
            - bad_request
            - unauthorized
            - forbidden
            - not_found
            - method_not_allowed
            - already_decided
            - too_large
            - internal_error
            - store_unavailable
        message: {type: string, description: "A sentence for the engineer, in the rules' language."}
