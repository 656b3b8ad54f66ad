package redact

import (
	"regexp"
	"strings"
)

var (
	// authority is a URL after its scheme. A password may hold a slash or an @, which is often why the URL was refused.
	authority = regexp.MustCompile(`^(?:[^\s"”\\]|\\[^"nu])*`)
	// portAndPath is what follows the colon of a URL that has no password, but an @ further on.
	portAndPath = regexp.MustCompile(`^\d*(?:[/?,]|$)`)
	hostName    = regexp.MustCompile(`^(?:\[|localhost|.*\.)`)
)

// urlCredentials finds the password of each URL, and a token in the place of its user.
func urlCredentials(s string) (spans []span) {
	for at := 0; ; {
		scheme := strings.Index(s[at:], "://")
		if scheme < 0 {
			return spans
		}
		at += scheme + len("://")
		rest := s[at:]
		if next := strings.Index(rest, "://"); next >= 0 {
			rest = rest[:next]
		}
		url := authority.FindString(rest)
		sign := strings.LastIndexByte(strings.ReplaceAll(url, "@sha256:", "_sha256:"), '@')
		if sign < 0 {
			user, password, _ := strings.Cut(url, ":")
			wasCut := !hostName.MatchString(user) && !strings.Contains(url, "/") // It ends before its host.
			if wasCut && password != "" && !isDigit(password[0]) {
				spans = append(spans, span{at + len(user) + 1, at + len(url)})
			}
			continue
		}
		user, password, hasPassword := strings.Cut(url[:sign], ":")
		if strings.ContainsAny(user, "/?[") || strings.Contains(password, "/") && portAndPath.MatchString(password) {
			continue
		}
		const shortestToken = 12
		if len(user) >= shortestToken && isGenerated(user) || !hasPassword && isGenerated(user) {
			spans = append(spans, span{at, at + len(user)})
		}
		if hasPassword {
			spans = append(spans, span{at + len(user) + 1, at + sign})
		}
	}
}
