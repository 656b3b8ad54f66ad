package object

import (
	"cmp"
	"reflect"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// views are the types that [Body] decodes. Each names the fields that it needs, and a Summary keeps
// exactly those, so no field can be dropped on the way in and then read as zero.
var views = []reflect.Type{
	reflect.TypeFor[Pod](), reflect.TypeFor[Workload](), reflect.TypeFor[Lease](), reflect.TypeFor[Autoscaler](),
	reflect.TypeFor[Volume](), reflect.TypeFor[Claim](), reflect.TypeFor[Namespace](), reflect.TypeFor[CRD](), reflect.TypeFor[Service](),
	reflect.TypeFor[Endpoints](), reflect.TypeFor[RBAC](), reflect.TypeFor[Webhooks](), reflect.TypeFor[Event](),
	reflect.TypeFor[NewEvent](), reflect.TypeFor[Node](),
	reflect.TypeFor[Template](), reflect.TypeFor[Ingress](), reflect.TypeFor[statefulSet](), reflect.TypeFor[conditions](),
}

// Volume is a view of a PersistentVolume.
type Volume struct {
	Spec struct {
		PVC           *corev1.ObjectReference              `json:"claimRef"`
		ReclaimPolicy corev1.PersistentVolumeReclaimPolicy `json:"persistentVolumeReclaimPolicy"`
		Capacity      Storage                              `json:"capacity"`
	} `json:"spec"`
	Status struct {
		Phase corev1.PersistentVolumePhase `json:"phase"`
	} `json:"status"`
}

// Storage is an amount of it.
type Storage struct {
	Storage intstr.IntOrString `json:"storage"`
}

// String returns "" if there is none.
func (s Storage) String() string {
	if s.Storage == (intstr.IntOrString{}) {
		return ""
	}
	return s.Storage.String()
}

// Claim is a view of a PersistentVolumeClaim.
type Claim struct {
	Spec struct {
		Volume    string `json:"volumeName"`
		Resources struct {
			Requests Storage `json:"requests"`
		} `json:"resources"`
	} `json:"spec"`
	Status struct {
		Phase    corev1.PersistentVolumeClaimPhase `json:"phase"`
		Capacity Storage                           `json:"capacity"`
	} `json:"status"`
}

// Size is what it has, or else what it asks for.
func (c Claim) Size() string {
	return cmp.Or(c.Status.Capacity.String(), c.Spec.Resources.Requests.String())
}

// Namespace is a view of a Namespace.
type Namespace struct {
	Spec struct {
		Finalizers []string `json:"finalizers"`
	} `json:"spec"`
}

// CRD is a view of a CustomResourceDefinition.
type CRD struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind       string   `json:"kind"`
			Plural     string   `json:"plural"`
			Singular   string   `json:"singular"`
			ShortNames []string `json:"shortNames"`
			Categories []string `json:"categories"`
		} `json:"names"`
		Version    string       `json:"version"` // apiextensions.k8s.io/v1beta1
		Versions   []CRDVersion `json:"versions"`
		Conversion struct {
			Webhook *struct {
				ClientConfig ClientConfig `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
}

// CRDVersion is one version of a [CRD].
type CRDVersion struct {
	Name         string              `json:"name"`
	Served       bool                `json:"served"`
	Subresources map[string]struct{} `json:"subresources"`
}

// ClientConfig says where a webhook is.
type ClientConfig struct {
	Service *ServiceRef `json:"service"`
	URL     string      `json:"url"`
}

// ServiceRef names a Service.
type ServiceRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Service is a view of a Service or an APIService.
type Service struct {
	Spec struct {
		Type         corev1.ServiceType `json:"type"`
		Class        string             `json:"loadBalancerClass"`
		ExternalName string             `json:"externalName"`
		Service      *ServiceRef        `json:"service"`
	} `json:"spec"`
	Status struct {
		LoadBalancer struct {
			Ingress []struct{} `json:"ingress"`
		} `json:"loadBalancer"`
	} `json:"status"`
}

// Endpoints is a view of an Endpoints or an EndpointSlice.
type Endpoints struct {
	Subsets []struct {
		Addresses []struct{} `json:"addresses"`
	} `json:"subsets"`
	Endpoints []struct {
		Conditions struct {
			Ready *bool `json:"ready"`
		} `json:"conditions"`
	} `json:"endpoints"`
}

// RBAC is a view of a role or a binding, of either scope.
type RBAC struct {
	Rules       []rbacv1.PolicyRule     `json:"rules"`
	Aggregation *rbacv1.AggregationRule `json:"aggregationRule"`
	RoleRef     rbacv1.RoleRef          `json:"roleRef"`
	Subjects    []rbacv1.Subject        `json:"subjects"`
}

// Webhooks is a view of an admission webhook configuration of either kind.
type Webhooks struct {
	Webhooks []Webhook `json:"webhooks"`
}

// Webhook is one admission webhook.
type Webhook struct {
	Name              string                           `json:"name"`
	ClientConfig      ClientConfig                     `json:"clientConfig"`
	FailurePolicy     admissionv1.FailurePolicyType    `json:"failurePolicy"`
	Rules             []admissionv1.RuleWithOperations `json:"rules"`
	NamespaceSelector *metav1.LabelSelector            `json:"namespaceSelector"`
	ObjectSelector    *metav1.LabelSelector            `json:"objectSelector"`
	MatchConditions   []struct{}                       `json:"matchConditions"`
}

// Event is a view of a core Event.
type Event struct {
	Type           string                 `json:"type"`
	Reason         string                 `json:"reason"`
	Message        string                 `json:"message"`
	InvolvedObject corev1.ObjectReference `json:"involvedObject"`
	Source         corev1.EventSource     `json:"source"`
	Reporter       string                 `json:"reportingComponent"`
	Count          int                    `json:"count"`
	Last           metav1.Time            `json:"lastTimestamp"`
	Series         *corev1.EventSeries    `json:"series"`
}

// NewEvent is a view of an Event of events.k8s.io.
type NewEvent struct {
	Type      string                 `json:"type"`
	Reason    string                 `json:"reason"`
	Note      string                 `json:"note"`
	Regarding corev1.ObjectReference `json:"regarding"`
	Reporter  string                 `json:"reportingController"`
	Count     int                    `json:"deprecatedCount"`
	Last      metav1.Time            `json:"deprecatedLastTimestamp"`
	Series    *corev1.EventSeries    `json:"series"`
}

// Core returns the same Event as the core API gives it.
func (e NewEvent) Core() Event {
	return Event{Type: e.Type, Reason: e.Reason, Message: e.Note, InvolvedObject: e.Regarding, Reporter: e.Reporter, Count: e.Count, Last: e.Last, Series: e.Series}
}

// Node is a view of a Node.
type Node struct {
	Status struct {
		Conditions []struct {
			Heartbeat time.Time `json:"lastHeartbeatTime"`
		} `json:"conditions"`
	} `json:"status"`
}

type statefulSet struct {
	Spec struct {
		Templates []struct {
			Metadata struct {
				Name            string                  `json:"name"`
				OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
			} `json:"metadata"`
		} `json:"volumeClaimTemplates"`
	} `json:"spec"`
}

// ClaimTemplateNames returns the names of a StatefulSet's volumeClaimTemplates.
func (o *Object) ClaimTemplateNames() (names []string) {
	set, _ := Body[statefulSet](o) // It was decoded once already, when the object was read.
	for _, template := range set.Spec.Templates {
		names = append(names, template.Metadata.Name)
	}
	return names
}

type conditions struct {
	Status struct {
		Conditions []Condition `json:"conditions"`
	} `json:"status"`
}

// Condition is an entry of status.conditions.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Changed string `json:"lastTransitionTime"`
}

// Conditions returns status.conditions, or nothing if the type gives them another form.
func (o *Object) Conditions() []Condition {
	body, err := Body[conditions](o)
	if err != nil {
		return nil
	}
	return body.Status.Conditions
}
