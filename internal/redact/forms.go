package redact

import (
	"regexp"
	"slices"
	"strings"
)

// form is a credential that shows by its own looks, or by the command or the statement that it stands in.
type form struct {
	// hints are in lower case. The pattern is tried only on a text that has one of them.
	hints []string
	// pattern has the credential in the one of its groups that matches.
	pattern *regexp.Regexp
	// only, if set, must hold for the credential.
	only func(string) bool
}

func newForm(hints, pattern string, only func(string) bool) form {
	return form{strings.Split(hints, "|"), regexp.MustCompile(pattern), only}
}

const (
	// argument is one of a shell's.
	argument = `(?:\\*"([^"]*?)\\*"|'([^']*)'|([^\s"'\]”]+))`
	// arguments are those between a program and one of its flags.
	arguments = `\b[^\n|;]{0,300}?[ ]`
)

func isNotProse(value string) bool { return !isProse(strings.TrimRight(value, ".")) }

var forms = []form{
	newForm("private key", `-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:((?s).*?)-----END|((?s).*))`, nil),
	// The base64 of a PEM block, of JSON such as a JWT, and of gzip such as a Helm release.
	newForm("ls0tls1|eyj|h4si", `\b((?:LS0tLS1|eyJ|H4sI)[\w+/=-]{12,}(?:\.[\w+/=-]+)*)`, nil),
	newForm("bearer", `(?i)\bbearer(?: +|%20)([\w+/=.~-]+)`, isNotProse),
	newForm("basic ", `\bBasic +([\w+/=]{8,})`, isBase64),

	// Keys that their issuers give a prefix.
	newForm("akia|asia", `\b((?:AKIA|ASIA)[A-Z0-9]{16})\b`, nil),
	newForm("aiza|ya29.|gocspx-", `\b((?:AIza|ya29\.|GOCSPX-)[\w.-]{16,})`, nil),
	newForm("ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|k_live_|k_test_|npm_|dop_v1_|dckr_pat_|glsa_|whsec_|hf_",
		`\b((?:gh[pousr]|github_pat|[sr]k_live|[sr]k_test|npm|dop_v1|dckr_pat|glsa|whsec|hf)_\w{16,})`, hasDigitOrCapital),
	newForm("glpat-|glrt-|xox|sk-|hvs.|hvb.|sg.|age-secret-key-|sha256~|pypi-",
		`\b((?:glpat-|glrt-|xox[a-z]-|sk-|hv[sb]\.|SG\.|AGE-SECRET-KEY-|sha256~|pypi-)[\w.-]{16,})`, isNoObjectName),
	newForm("q~", `([\w~.-]{3}\dQ~[\w~.-]{16,})`, nil), // Microsoft Entra
	newForm("$2|$argon|$apr1|$6$|scram-sha", `(?:\$2[aby]|\$argon2\w*|\$apr1|\$6|SCRAM-SHA-\d+)\$([\w$./+=:,-]{16,})`, nil),

	// URLs that are a credential as a whole, or have one in their query.
	newForm("hooks.slack|/api/webhooks/|/webhookb2/", `(?:hooks\.slack\.com/\w+|/api/webhooks|/webhookb2)/([\w/@-]+)`, nil),
	newForm("/bot", `/bot(\d+:[\w-]+)`, nil),
	newForm("sig=|signature=|credential=|key=|code=|secret=|auth=",
		`(?i)(?:[?&]|\\u0026|&amp;)(?:[\w-]*(?:signature|credential|secret)|sig|key|code|auth)=([\w%+/=.~-]{6,})`, nil),

	// Connection strings with no scheme.
	newForm("@tcp(|@unix(|@(|@/", `[\w.-]:([^\s"]+)@(?:tcp\(|unix\(|\(|/\w)`, isNoURL),
	newForm("@", `(?:^|[\s"'=(])[\w.-]+:([^\s"/]+)@[\w.-]+(?::\d|/)`, isNoDigest),
	newForm("@", `(?:^|[\s"'=(])[\w.-]+:([^\s"/]+)@[\w.-]+`, isGeneratedPassword),
	newForm("oracle:|sqlplus", `(?:oracle:\w+:|sqlplus (?:-\w+ )*)\w+/([^\s@]+)@`, nil),

	newForm("identified ", `(?i)\bIDENTIFIED (?:WITH \S+ )?(?:BY|AS) (?:PASSWORD )?(?:\\*'((?:[^']|'')*)'|`+argument+`)`, nil),
	newForm("password for", `(?i)\bSET PASSWORD FOR \S+ *= *(?:PASSWORD\()?`+argument, nil),

	// Short flags, which mean a password only to some programs.
	newForm("mysql|mariadb", `\b(?:mysql|mariadb)[\w-]*`+arguments+`-p`+argument, nil),
	newForm("mongo|sshpass|login", `\b(?:mongo\w*|sshpass|login)`+arguments+`-p ?`+argument, nil),
	newForm("redis-cli|valkey-cli", `\b(?:redis|valkey)-cli`+arguments+`(?:-a|(?i:auth)) `+argument, nil),
	newForm("ldap", `\bldap[a-z]+`+arguments+`-w ?`+argument, nil),
	newForm("sqlcmd", `\bsqlcmd`+arguments+`-P ?`+argument, nil),
	newForm("-u |--user|--creds|-creds", `(?:^|\s)(?:-u|--user|--(?:\w+-)?creds)[ =]["']?[\w.@-]*:([^\s"']+)`, isNoAccountOrGroup),
	newForm("--from-literal", `--from-literal[ =]["']?[\w.-]+=`+argument, nil),
}

func isNoURL(value string) bool    { return !strings.HasPrefix(value, "//") }
func isNoDigest(value string) bool { return !imageTag.MatchString(value) }

// imageTag is what stands between the colon and the @ of "image:v1.2@sha256:0abc".
var imageTag = regexp.MustCompile(`^(?:v?\d+(?:\.\d+)*(?:-[a-z0-9.-]+)?|latest|main|master|stable)$`)

func isGeneratedPassword(value string) bool {
	return isGenerated(value) && value != strings.ToLower(value)
}

// isNoAccountOrGroup leaves out "--user system:serviceaccount:a:b" and "-u 1000:1000".
func isNoAccountOrGroup(value string) bool {
	return !strings.HasPrefix(value, "serviceaccount:") && strings.Trim(value, "0123456789") != ""
}

func hasDigitOrCapital(value string) bool {
	return value != strings.ToLower(value) || strings.ContainsAny(value, "0123456789")
}

func isNoObjectName(value string) bool {
	return value != strings.ToLower(value) || strings.HasPrefix(value, "xox")
}

// isBase64 tells "Basic dXNlcjpwdw==" from "Basic authentication".
func isBase64(value string) bool { return hasDigitOrCapital(value[1:]) }

func knownForms(s string) []span {
	spans, lower := randomStrings(s), strings.ToLower(s)
	for _, f := range forms {
		if !slices.ContainsFunc(f.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			continue
		}
		for _, match := range f.pattern.FindAllStringSubmatchIndex(s, -1) {
			for group := range slices.Chunk(match[2:], 2) {
				if group[0] >= 0 && (f.only == nil || f.only(s[group[0]:group[1]])) {
					spans = append(spans, span{group[0], group[1]})
				}
			}
		}
	}
	return spans
}

// randomStrings finds long runs of base64 that no person wrote, such as an AWS secret key with no name before it.
// Digests and UIDs are hexadecimal, and so have no capitals.
func randomStrings(s string) (spans []span) {
	const shortest = 24
	start := 0
	for i := 0; i <= len(s); i++ {
		if i < len(s) && (isLetter(s[i]) || isDigit(s[i]) || s[i] == '+' || s[i] == '/') {
			continue
		}
		if i-start >= shortest && isRandom(s[start:i]) {
			spans = append(spans, span{start, i})
		}
		start = i + 1
	}
	return spans
}

// isRandom counts how often a run changes between capitals, small letters and digits. In base64, that is at six
// characters in ten. In a name in camel case, a capital starts a word, and that is no change.
func isRandom(run string) bool {
	changes, capitals, small := 0, 0, 0
	for i := 1; i < len(run); i++ {
		before, c := run[i-1], run[i]
		startsWord := isUpper(before) && isLower(c) && i+1 < len(run) && isLower(run[i+1])
		if !startsWord && (isUpper(before) != isUpper(c) || isDigit(before) != isDigit(c)) {
			changes++
		}
		if isUpper(c) {
			capitals++
		} else if isLower(c) {
			small++
		}
	}
	return 5*changes >= 2*len(run) && 5*min(capitals, small) >= len(run)
}
