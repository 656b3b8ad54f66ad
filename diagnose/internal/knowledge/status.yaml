# How objects say that they work, wait or fail. These are conventions, so none names a product.

- id: main-condition
  source: The condition that sums up an object, in the Kubernetes API conventions, Knative and the Gateway API.
  pattern: ^(Ready|Available|Succeeded|Healthy|Programmed)$
  examples: [Ready, Available]
  counterExamples: [PodsReady, Progressing]

- id: gate-condition
  source: A step without which nothing works, whatever the other conditions say, as in the Gateway API, CRDs and Crossplane.
  pattern: ^(Accepted|ResolvedRefs|Established|NamesAccepted|Admitted|Installed|Valid|Synced|Reconcile(d|Success\w*|Complete\w*)|ReconciliationSucce\w+|Successful)$
  examples: [Accepted, ResolvedRefs, Synced, ReconcileSuccess]
  counterExamples: [Reconciling, Progressing]

- id: good-condition
  source: A condition about one part, whose normal value is True.
  pattern: (Ready|Available|Healthy|Valid|Accepted|Programmed|Succeeded|Established|Synced|Synchroni[sz]ed|Deployed|Applied|Configured)$
  examples: [DatabaseReady, RemoteSynced]
  counterExamples: [Issuing, Paused]

- id: bad-condition
  source: A condition whose normal value is False. The API conventions call that negative polarity.
  pattern: >-
    (Errors?|Errored|ErrorOccurred|Fail(ed|ure|ing)|Degraded|Stalled|Invalid|Irreconcilable|NotReady|Unhealthy|Unavailable|Conflict(ed)?|Pressure)$|^(Invalid[A-Z]|NonStructural)|^(Fallback|Orphan(ed)?)$
  unless: ^(No[A-Z]|Not(Degraded|Failed))
  examples: [Degraded, ReplicaFailure, InvalidSpec, ErrorOccurred]
  counterExamples: [Ready, NoErrors, NotDegraded]

- id: pause-condition
  source: Cluster API and Strimzi report a pause in a condition, which alone stays at the present generation.
  pattern: ^(Reconcil\w+)?(Paused|Suspended)$
  examples: [Paused, ReconciliationPaused]
  counterExamples: [PausedReplicas]

- id: intended-reason
  source: The reason of a condition that is False because the user wants it so.
  pattern: (?i)stopped|suspended|paused|completed|scaled|hibernat|disabled|notrequired|notenabled|notraffic|idle
  unless: (?i)(not_?|un|in)(stopped|suspended|paused|completed|scaled)|error|fail
  examples: [PodCompleted, ScaledToZero, Suspended]
  counterExamples: [MigrationNotCompleted, Uncompleted, ScaledObjectCheckFailed]

- id: pending-reason
  source: The reason of a step that has not been tried yet, or is under way.
  pattern: (?i)pending|progress|waiting|^\w+ing([A-Z]\w*)?$
  unless: (?i)error|fail|exceeded|^(no|not|missing)
  examples: [Pending, Progressing, UnpackingPackage]
  counterExamples: [NoMatchingParent, ProgressDeadlineExceeded, NotAllowedByListeners]

- id: failed-reason
  source: A reason that says by itself that a step failed, whatever the condition's type.
  pattern: (?i)error|fail(ed|ure)|exceeded|aborted|invalid|rejected|denied|forbidden
  unless: (?i)^no|without|not(failed|exceeded)
  examples: [ApplyFailed, ProgressDeadlineExceeded, RolloutAborted]
  counterExamples: [NoErrors, AsExpected, QuotaNotExceeded]

- id: error-words
  source: The words of a message that reports an error, and not only a wait.
  pattern: (?i)error|fail|invalid|denied|forbidden|refused|not ?found|unable|cannot|could not|couldn't|timed? ?out|exceeded|missing|already|does not exist|unauthorized|not (supported|allowed|permitted)
  unless: (?i)^no |\b(no|without|zero|0) (\w+ )?(errors?|failures?)\b
  examples: [failed to connect, secret "a" not found]
  counterExamples: [installed with no errors, waiting for the Pods]

- id: error-field
  source: A field of a status that holds an error, and is empty when there is none.
  pattern: (?i)^(last|sync|reconcile|reconciliation)*(err|error|failure)(s|message|msg|reason|description)?$
  examples: [lastError, failureReason, errorDescription]
  counterExamples: [errorRate, message]

- id: phase-field
  source: A field that holds a state in one word. It is given with its path.
  pattern: ^status\.((\w*(health|[sS]tate|[rR]esult|[oO]peration)\.)?(phase|state|status|health)|\w+(State|Status|Phase)|\w+\.health)$
  examples: [status.phase, status.health.status, status.currentState, status.jobResult.status]
  counterExamples: [status.pods.0.state, status.message]

- id: bad-phase
  source: A state in which an object does not work.
  pattern: (?i)^\w*(failed|failure|error|errored|degraded|invalid|unhealthy|_err|exceeded|limitreached)$|^red$
  unless: (?i)^no[A-Z_]?(error|failure)
  examples: [Failed, UpgradeFailed, red]
  counterExamples: [Running, NoError]

- id: passing-phase
  source: A state that an object should leave by itself.
  pattern: (?i)(in ?progress|pending|notready|(creat|provision|initializ|updat|upgrad|deploy|reconcil|install|start|stopp|wait|progress)ing)$|^(applying|migrating|scaling|restoring|setting ?up)
  unless: ^No[A-Z]
  examples: [Pending, Provisioning, ApplyingChanges, NotReady]
  counterExamples: [Running, NoUpgradePending]

- id: good-phase
  source: A state in which an object works, or has done its work.
  pattern: (?i)^(ready|running|active|available|healthy|succeeded|completed?|bound|deployed|provisioned|green)$
  examples: [Ready, Succeeded]
  counterExamples: [NotReady]

- id: final-phase
  source: A state in which an object that runs once has ended, with no error.
  pattern: (?i)^(succeeded|successful|completed?|finished|done|cancell?ed|aborted|skipped|terminated|expired)$
  examples: [Completed, Succeeded]
  counterExamples: [Running, Incomplete]

- id: resting-phase
  source: A state in which an object is not ready because its user wants it so.
  pattern: (?i)^(stopped|suspended|paused|completed|hibernat\w+|disabled|idle)$
  examples: [Stopped, Hibernated]
  counterExamples: [Stopping]

- id: success-message
  source: A message that says only that the last reconcile worked.
  pattern: (?i)^(ok|success\w*|(reconcil\w+ )?(succe\w+|complete\w*)|successfully reconciled)\.?$
  examples: [OK, Reconcile succeeded]
  counterExamples: [Reconcile unsuccessful]

- id: pause-mark
  source: >-
    A label, an annotation or a field, as KEY=VALUE, that asks a controller to leave an object alone. The marks of a tool
    that only applies manifests stop that tool, and not the object's own controller.
  pattern: >-
    (?i)(^|[/._-])((reconcil\w*[-_.]?)?(paused?|suspend(ed)?)|unmanaged|(pause|skip|stop|disable|ignore)[-_.]?(reconcil\w*|orchestration))=(true|yes|on|1)?$|(^|[/._-])(reconcil\w*|managed|managementState)=(false|disabled|skip|unmanaged)$
  unless: ^(kustomize|helm)\.toolkit\.fluxcd\.io/
  examples: [spec.paused=true, cluster.x-k8s.io/paused=, rabbitmq.com/pauseReconciliation=true, cnpg.io/reconciliationLoop=disabled]
  counterExamples: [spec.suspend=false, kustomize.toolkit.fluxcd.io/reconcile=disabled, olm.managed=true]

- id: absence
  source: The words of an error about something that does not exist.
  pattern: (?i)not ?found|(does not|doesn't) exist|missing|no such|(could not|cannot|unable to|failed to) find
  examples: [secret "a" not found]
  counterExamples: [connection refused]

- id: about-pods
  source: The words of an error that only repeats that Pods do not run.
  pattern: (?i)\bpods?\b|replica|rollout|deadline|timed? ?out|deployment|statefulset
  examples: [0 of 3 replicas are ready]
  counterExamples: [the key is refused]
