package cli

import (
	"strconv"

	"k8s.io/klog/v2"
)

// startLogging applies -v. client-go's transport then logs each request: its URL at 6, its headers
// with credentials masked at 7 and above. Bodies are logged only by rest.Request, which the plugin
// does not use, so no level prints Secret data.
func (a *app) startLogging() error {
	if a.verbosity <= 0 {
		return nil
	}
	klog.ClearLogger()
	var level klog.Level
	return level.Set(strconv.Itoa(a.verbosity))
}
