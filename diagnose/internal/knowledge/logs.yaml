# What controllers say in their logs, whatever the format of the line.

- id: complaint
  source: A message that reports an error below the level of one. kube-rs and the Java SDK log a failed reconcile at WARN.
  pattern: (?i)^(failed|error|unable|cannot|could not|couldn't)\b|\breconcil\w+ (failed|error)|\berror during\b
  stems: [failed, error, unable, cannot, could]
  examples: [failed to sync, "controller: reconcile failed: no quota", Uncaught error during event processing]
  counterExamples: [no errors were found]

- id: success
  source: A message that ends a reconcile that worked.
  pattern: (?i)success|succeeded|reconciled|synced|reconcil\w+ (is )?(complete|finished|done)
  unless: (?i)\b(un|not |never )(success|succeeded|reconciled|synced)
  examples: [Successfully synced, Reconcile complete]
  counterExamples: [Reconcile unsuccessful, not synced yet]

- id: no-change
  source: A message that says that a step had nothing to do.
  pattern: (?i)already (in.sync|up.to.date)|is up.to.date|no changes?\b|nothing to|unchanged
  examples: [The Service is already in-sync, No changes]
  counterExamples: [The Secret already exists]

- id: notable
  source: A message that is no error, and says why the controller acts, or why it does not.
  pattern: (?i)^reason\b|because|does not match|mismatch|differs|drift|recreat|rolling|restarting|replac|unsupported|can't|too few|insufficient|not (supported|allowed)
  stems: [reason, because, match, differs, drift, recreat, rolling, restarting, replac, supported, can't, too few, insufficient, allowed]
  examples: [unsupported provisioner, "reason: the image does not match", Recreating the Pod]
  counterExamples: [Syncing secrets, Found a matching instance]

- id: gives-reason
  source: A message that says what differs from what the controller wants.
  pattern: (?i)^reason\b|because|does not match|mismatch|differs|drift
  examples: ["reason: the security context does not match"]
  counterExamples: [Recreating the Pod]

- id: replacing
  source: A message that says that the controller replaces Pods.
  pattern: (?i)\b(recreating|restarting|replac(e|ing))\b|rolling (update|restart|pod)
  unless: (?i)\b(no|not|if|whether|watch\w*|informer|secret|configmap|service)\b|skip|check|wait|complete|finished|done
  examples: [performing rolling update, Recreating instance pod]
  counterExamples: [No rolling update is needed, Restarting the watch]

- id: quotes-credential
  source: A message that is about a credential, and may hold its value in a form that no redactor knows.
  pattern: (?i)(passw|secret|token|credential|api.?key|private.?key|auth).*(["'=:\[]| from | to )
  examples: ['env DB_PASSWORD differs: want "a", have "b"', the token changed from a to b]
  counterExamples: [the Secret has a private key that does not match, 'the image differs: want "a"']

- id: routine
  source: A message that every reconcile has, and that so says nothing of a cause.
  pattern: >-
    (?i)^((start|finish|end|done|successful)\w* )?reconcil\w+( (start|finish|complete|done|succe)\w*)?\.?$|\b(start|end)(ing)? \w+ reconciliation\.?$|^updating [\w -]+$|^status updated$|^(processing|sync) \w+$|^setting lastTransitionTime|- Reconciling \w+:[ ]
  examples: [Reconciling, Finished reconciling]
  counterExamples: [Waiting for the database]

- id: work
  source: A word for what a controller does with a request.
  pattern: (?i)reconcil|sync|process|handl
  stems: [reconcil, sync, process, handl]
  examples: [Reconciling Store, error syncing]
  counterExamples: [Starting workers]

- id: skipping
  source: A message with which a controller leaves an object alone, other than because there is nothing to do.
  pattern: >-
    (?i)(skip|ignor)\w* (the )?reconcil|marked as paused|reconcil\w* (is )?(skipped|paused|suspended|disabled)|(skip|ignor).*(unmanaged|not managed|class|selector|annotation|label)|(unmanaged|not managed|paused|suspended|class|selector|annotation|label).*(skip|ignor)
  unless: (?i)no changes?|not changed|unchanged|up.to.date|already|not found|delet|generation|in sync|nothing|complete|finished
  stems: [skip, ignor, paused, suspended]
  examples: [Skipping reconciliation, ignoring an object of another class]
  counterExamples: ["No changes, skipping reconcile"]

- id: writing
  source: A message that says that the controller writes an object.
  pattern: (?i)\b(updat|upgrad|patch|creat|recreat|delet|remov|replac|restart|add)(e|ed|ing)?\b
  unless: (?i)status|condition|\b(no|not|if|or|event|cache|metrics?|queue)\b|skip|already|check|wait|unchanged
  stems: [updat, upgrad, patch, creat, delet, remov, replac, restart, add]
  examples: [Updating the Service, Deleting for update, Upgraded release]
  counterExamples: [Updating the status, No update is needed, Adding to the queue]

- id: waiting
  source: A message that says that the controller waits for something that should come by itself.
  pattern: (?i)\bwait\w* (for|on|until) \D|not (yet )?(ready|available|complete|running)
  unless: (?i)next|schedul|event|interval|chang|trigger|approv|manual
  examples: [Waiting for the database, The cluster is not ready yet]
  counterExamples: [Waiting for the next schedule]

- id: backing-off
  source: A message that says that the controller puts off its next try.
  pattern: (?i)back(ing)?[ -]?off|next (retry|attempt)|retry(ing)? (in|after|at) \d
  unless: CrashLoopBackOff|ImagePullBackOff
  stems: [backing, backoff, back-off, retry, attempt]
  examples: [Backing off from issuance, retrying in 5m]
  counterExamples: [Pod is in CrashLoopBackOff]

- id: gave-up
  source: client-go's sample controller, the Java SDK and Flux stop after a number of retries. An HTTP client's retries are one request.
  pattern: (?i)exhausted retries|retries (are |were )?exhausted|dropping .* (out of|from) the queue|max(imum)? (number of )?retries
  unless: (?i)ConnectionPool|with url|\b(http|request|attempts?)\b
  examples: [Dropping "a/b" out of the queue, install retries exhausted]
  counterExamples: ["HTTPSConnectionPool(host='a', port=443): Max retries exceeded with url: /"]

- id: terminal-error
  source: controller-runtime does not retry a reconcile.TerminalError. A hand-written queue says that it gives up.
  pattern: "(terminal error|, giving up): "
  examples: ["terminal error: the spec is invalid", "Error updating, giving up: no key fits"]
  counterExamples: [the terminal is closed]

- id: invalid-write
  source: apimachinery, errors.NewInvalid. The server gives the same answer to each retry of such a write.
  pattern: '\S+ "[^"]+" is invalid: '
  examples: ['Widget.example.com "main" is invalid: status.phase: Required value']
  counterExamples: ["the token is invalid: it has expired"]

- id: stands-down
  source: kopf stops all work while a peer of a higher priority lives, and says so once.
  pattern: (Pausing|Freezing) operations in favour of
  stems: [operations]
  examples: ["Pausing operations in favour of [<Peer dev@laptop: priority=666>]."]
  counterExamples: [Resuming operations after the pause.]

- id: kubelet-error
  source: The kubelet answers with one line of its own, and the status 200, if it cannot read a log.
  pattern: ^(unable to retrieve container logs for |failed to try resolving symlinks in path |failed to create fsnotify watcher)
  examples: [unable to retrieve container logs for containerd://0123abcd]
  counterExamples: [unable to retrieve the Secret]

- id: unserved-write
  source: The 404 for a write of the status, as older clients and servers word it.
  pattern: (?i)status.*could not find the requested resource|could not find the requested resource \((put|patch)[ ]
  examples: [the server could not find the requested resource (put stores.example.com main)]
  counterExamples: [the server could not find the requested resource (get stores.example.com)]

- id: refused-update
  source: Validation refuses an update for a change that the client may not have made. A mutating webhook runs before it.
  pattern: pod updates may not|field is immutable|is immutable after
  examples: ["Pod \"a\" is invalid: spec.initContainers: Forbidden: pod updates may not add or remove containers"]
  counterExamples: [the object has been modified]
