package status

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Advice is what is known about an error that has no rule of its own.
type Advice struct {
	// Meaning is sentences with no last full stop, or "".
	Meaning  string
	Remedies []analysis.Remedy
}

// On returns f with the meaning after its message, and the remedies in place of its first. It returns f as it is for no advice.
func (a Advice) On(f analysis.Finding) analysis.Finding {
	if a.Meaning != "" {
		f.Message += ". " + a.Meaning
	}
	if a.Remedies != nil {
		f.Remedies = slices.Concat(a.Remedies, f.Remedies[min(len(f.Remedies), 1):])
	}
	return f
}

// Deletes reports whether a remedy is not safe. Such advice is only for an error that is surely about the object.
func (a Advice) Deletes() bool {
	return slices.ContainsFunc(a.Remedies, func(r analysis.Remedy) bool { return r.Risk != analysis.Safe })
}

// commonError has templates in which $1 and $2 are the pattern's groups. Steps that say DELETES are rated so.
type commonError struct {
	pattern               *regexp.Regexp
	meaning, title, steps string
}

// ApplyCRDs is the advice for CRDs that do not fit the operator.
const ApplyCRDs = "Apply the CRDs that belong to this release of the operator. Helm does not upgrade CRDs."

// commonErrors are those of the API server, of the client libraries and of Helm. The first that matches wins.
var commonErrors = []commonError{
	{regexp.MustCompile(`admission webhook \\*"([^"\\]+)\\*" denied`), "",
		"satisfy the webhook", "Make the write acceptable to the webhook $1, or ask its owner for an exception."},
	{regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'.* denied`), "",
		"satisfy the policy", "Make the write acceptable to the ValidatingAdmissionPolicy $1, or ask its owner for an exception."},
	{regexp.MustCompile(`violates PodSecurity \\*"([\w:.]+)`), "The namespace enforces the Pod Security Standard $1",
		"set securityContext", "Give the Pods the securityContext that the error lists, or ask for another level on the namespace."},
	{regexp.MustCompile(`unable to validate against any security context constraint`), "No SecurityContextConstraints of its ServiceAccount allow the Pod",
		"set securityContext", "Remove the fixed user, group or privilege that the error lists, or let the ServiceAccount use constraints that allow it."},
	{regexp.MustCompile(`exceeded quota: ([\w.-]+)`), "The ResourceQuota $1 has no room for it",
		"raise the quota", "Raise the ResourceQuota $1, or ask for less."},
	{regexp.MustCompile(`failed quota: ([\w.-]+): must specify`), "The ResourceQuota $1 admits only containers that state their resources",
		"set resources", "Set the requests and limits that the error lists, or add a LimitRange with defaults."},
	{regexp.MustCompile(`cannot be imported into the current release.*release-name\\*" must equal \\*"[^"]*": current value is \\*"([^"\\]+)`), "The Helm release $1 already owns that object",
		"install it once", "Turn that object off in one of the two releases, or give it another name. Do not uninstall the other release before you know what uses it."},
	{regexp.MustCompile(`cannot be imported into the current release`), "That object was not created by this Helm release",
		"hand it over", "Give the object the label and the annotations that the error lists, or use another name. Helm then manages it, and deletes it with the release."},
	{regexp.MustCompile(`another operation \(install/upgrade/rollback\) is in progress`), "The Helm release is pending, usually because the controller stopped during an operation",
		"end the operation", "If helm history still shows a pending revision when nothing is running, roll back to the last deployed one. That DELETES the objects that the pending one added."},
	{regexp.MustCompile(`storedVersions\[\d+\]: Invalid value: \\*"(\w+)`), "The CRD that is applied lacks version $1, in which objects are stored",
		"keep that version", "Apply a CRD that still has $1. If it is older than the one in the cluster, update your manifests. To drop $1, first migrate the objects, and then remove it from status.storedVersions."},
	{regexp.MustCompile(`request to convert CR (?:from|to) an invalid group/version: ([\w./-]+)`), "An object or its managedFields still has the version $1, which the CRD no longer has",
		"restore the version", "Add $1 to the CRD again, and migrate every object before you remove it."},
	{regexp.MustCompile(`is already controlled by (\w+) ([\w.-]+)`), "An object has only one controller, and that is $1/$2",
		"keep one controller", "Make only one of the two manage that object. Remove the reference to $1/$2 before you delete that owner, or the garbage collector deletes the object."},
	{regexp.MustCompile(`(?i)do(?:es)? not own |(?:exists|resource) (?:and|but) is not (?:owned|managed|controlled) by`), "An object of that name exists with no reference to this owner. A restore from a backup often drops the references",
		"restore the reference", "If that object belongs to this owner, give it a controller reference with the owner's present UID. Otherwise use another name."},
	{regexp.MustCompile("`selector` does not match template `labels`"), "The selector of a workload must match the labels of its Pods, and cannot be changed after it is created",
		"undo the change", "Undo the change of the selector, and keep the labels that it has now on the Pods."},
	{regexp.MustCompile(`Apply failed with \d+ conflicts?: conflicts? with \\*"([^"\\]+)`), "The field manager $1 has set those fields",
		"choose one writer", "Make only one of the two set those fields. A controller that should own them applies with force."},
	{regexp.MustCompile(`metadata\.annotations: Too long`), "The annotations are over 256 KiB, usually because a client-side apply keeps a copy of the object there",
		"apply server-side", "Use server-side apply for this object."},
	{regexp.MustCompile(`(?i)etcdserver: request is too large|Request entity too large|Too long: (?:must have at most|may not be more than) 1048576|trying to send message larger than max`), "The object is larger than Kubernetes stores",
		"make it smaller", "Split the object, or keep less in it."},
	{regexp.MustCompile(`must be no more than (\d+) (?:characters|bytes)`), "A name or a label is longer than $1 characters. Controllers usually build these from the owner's name",
		"use a shorter name", "Use a shorter name, or make the controller shorten the names that it builds."},
	{regexp.MustCompile(`field not declared in schema|strict decoding error: unknown field|(?:is invalid: \[?status|[Ss]tatus: .* is invalid: \[?)[\w.\[\]]*: (?:Required|Unsupported|Invalid) value`), "What is written does not fit the schema. The CRD and the operator may be of different releases",
		"match the CRD", ApplyCRDs + " If they match, the value that is written is wrong."},
	{regexp.MustCompile(`(?:InitialListFailed|failed to perform initial object list).*(?:404|[Nn]ot ?[Ff]ound)`), "The API server does not serve a kind that the controller watches. Its CRD is probably not installed",
		"install the CRDs", ApplyCRDs},
	{regexp.MustCompile(`UnrecognizedPropertyException|MismatchedInputException|InvalidFormatException|Failed to deserialize|(?:missing field|unknown variant) ` + "`"), "An object has a field that the operator cannot decode. That can stop it for every object of the kind",
		"correct the object", "Correct the field that the error names. Then restart the controller, if its watch has ended."},
	{regexp.MustCompile(`could not find the requested resource \((?:put|patch) [\w-]+\.\w`), "If that is a write of the status, the CRD probably has no status subresource",
		"match the CRD", ApplyCRDs},
	{regexp.MustCompile(`no kind is registered for the type ([\w.]+)|no kind \\*"(\w+)\\*" is registered for version`), "The program's scheme lacks $1$2",
		"change the code", "Call AddToScheme of that API group before the manager is created."},
	{regexp.MustCompile(`Index with name field:(\S+) does not exist`), "The controller lists by the field $1, for which its cache has no index",
		"change the code", "Call mgr.GetFieldIndexer().IndexField for it before the manager starts."},
	{regexp.MustCompile(`the cache is not started, can not read objects`), "The program reads through the manager's client before the manager runs",
		"change the code", "Use mgr.GetAPIReader() for reads during the setup."},
	{regexp.MustCompile(`resourceVersion should not be set on objects to be created`), "The controller creates an object from one that it has read",
		"change the code", "Create from a new object, or clear resourceVersion and uid first."},
	{regexp.MustCompile(`resourceVersion: Invalid value: 0(?:x0)?: must be specified for an update`), "The controller updates an object that it has not read",
		"change the code", "Get the object and change that, or use controllerutil.CreateOrPatch."},
	{regexp.MustCompile(`no persistent volumes available for this claim and no storage class is set`), "The PVC has no StorageClass, usually because the cluster has no default one",
		"set a StorageClass", "Make one StorageClass the default, or create a PersistentVolume that fits. For new PVCs, you can name a class in the owner's spec."},
	{regexp.MustCompile(`(?i)waiting for a volume to be created,? either by (?:the )?external provisioner ["']([^"']+)`), "",
		"check the provisioner", "Check that the provisioner $1 is installed and runs, and read its log."},
	{regexp.MustCompile(`only dynamically provisioned pvc can be resized`), "The StorageClass of the PVC does not allow it to grow",
		"allow expansion", "Set allowVolumeExpansion on the StorageClass if its driver supports that, or undo the change of the size."},
	{regexp.MustCompile(`field can not be less than (?:previous value|status\.capacity)`), "A PVC cannot shrink",
		"undo the change", "Ask for at least the size that the PVC has now."},
	{regexp.MustCompile(`provided (?:port|IP) is already allocated`), "Another Service has that node port or address",
		"choose another", "Choose another, or leave it out so that Kubernetes chooses."},
	{regexp.MustCompile(`object is being deleted: .* already exists`), "An older object of that name is still terminating",
		"end that deletion", "Run diagnose on that object to see what it waits for."},
	{regexp.MustCompile(`client rate limiter Wait returned an error`), "The request ran out of time in the controller's own rate limiter",
		"raise the rate", "Raise the QPS and the burst of the controller's client, or the timeout of a reconcile."},
	{regexp.MustCompile(`panic: .*\[recovered\]|invalid memory address or nil pointer dereference`), "The controller panics, often on an optional field that is not set",
		"report the panic", "Find the line in the stack trace of the log. Until the code is fixed, set the field that it reads."},
}

var immutable = regexp.MustCompile(`(\w+)[\w.]* \\*"([^"\\]+)\\*" is invalid: .*(?:updates to statefulset spec|field is immutable|is immutable after|may not change once set|pod updates may not change)`)

// Advise explains a common error from its words alone. It returns no remedies for any other.
func Advise(message string) Advice {
	if m := immutable.FindStringSubmatch(message); m != nil {
		return Advice{Remedies: immutableRemedies(m[1], text.Clip(m[2]))}
	}
	for _, known := range commonErrors {
		if at := known.pattern.FindStringSubmatchIndex(message); at != nil {
			fill := func(template string) string { return string(known.pattern.ExpandString(nil, template, message, at)) }
			remedy := analysis.Advice(known.title, fill(known.steps))
			if strings.Contains(known.steps, "DELETES") {
				remedy.Risk = analysis.Deletes
			}
			return Advice{fill(known.meaning), []analysis.Remedy{remedy}}
		}
	}
	return Advice{}
}

func immutableRemedies(kind, name string) []analysis.Remedy {
	recreate := fmt.Sprintf("Delete %s/%s, so that the controller creates it again. That DELETES what it holds and what it owns.", kind, name)
	if kind == kinds.StatefulSet.Kind {
		recreate = fmt.Sprintf("Delete StatefulSet/%s with --cascade=orphan, so that the controller creates it again. Its Pods and PVCs stay as they are. "+
			"Without that flag, its Pods are DELETED, and its PVCs may be too.", name)
	}
	return []analysis.Remedy{
		analysis.Advice("undo the change", fmt.Sprintf("That field of %s/%s cannot be changed. Undo the change of the spec, or the upgrade, that asks for it.", kind, name)),
		{Title: "recreate it", Risk: analysis.Deletes, Summary: recreate},
	}
}
