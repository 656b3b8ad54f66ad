package cli

import (
	"strconv"

	"k8s.io/klog/v2"
)

// startLogging applies -v. client-go's transport then logs each request: its URL at 6, its headers
// with credentials masked at 7. From 8 on, client-go would print bodies, which may hold Secret data.
func (a *app) startLogging() error {
	if a.verbosity <= 0 {
		return nil
	}
	klog.ClearLogger()
	var level klog.Level
	return level.Set(strconv.Itoa(min(a.verbosity, 7)))
}
