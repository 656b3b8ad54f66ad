package availability

import (
	"testing"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis/analysistest"
	st "github.com/kubectl-owners/kubectl-owners/internal/source/sourcetest"
)

func TestUnavailableAPI(t *testing.T) {
	api := st.Object("APIService/v1.example.com", "", "spec: {service: {namespace: default, name: server}}", `status: {conditions: [{type: Available, status: "False"}]}`)
	dependent, service := st.Object("ConfigMap/c", st.Owners(st.Ref("Widget/w"))), st.Object("Service/server", "")
	const want = "api-unavailable APIService/v1.example.com"
	analysistest.Run(t, Analyzer, []analysistest.Case{
		{Name: "nothing needs it", Objects: []string{api}},
		{Name: "no Service", Objects: []string{api, dependent}, Want: want, Says: []string{"Service default/server does not exist"}},
		{Name: "no endpoints", Objects: []string{api, dependent, service}, Want: want, Says: []string{"has no ready endpoints", "(safe) Start the Pods"}},
		{
			Name: "ready endpoints", Objects: []string{api, dependent, service, st.Object("Endpoints/server", "uid: e", "subsets: [{addresses: [{}]}]")},
			Want: want, Says: []string{"has ready endpoints"},
		},
	})
}
