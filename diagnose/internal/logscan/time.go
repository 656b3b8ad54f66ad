package logscan

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

const dateAndTime = len("2006-01-02T15:04:05")

// stampLength returns the length of the date or the Unix time that line starts with, or 0.
func stampLength(line []byte) int {
	if len(line) <= dateAndTime+1 {
		return 0
	}
	end := 0
	if line[0] == '[' {
		end++
	}
	switch t := line[end:]; {
	case t[0] != '1' && t[0] != '2':
		return 0
	case (t[4] == '-' || t[4] == '/') && t[7] == t[4] && t[13] == ':' && t[16] == ':':
		end += dateAndTime
	case t[1] != '.' || !bytes.Contains(t[:min(len(t), 24)], []byte("e+09")):
		return 0
	}
	for end < len(line) && (isDigit(line[end]) || strings.IndexByte(".:+-Ze", line[end]) >= 0 || line[end] == ',' && end+1 < len(line) && isDigit(line[end+1])) {
		end++
	}
	if zone := line[end:]; len(zone) > 7 && zone[0] == ' ' && (zone[1] == '+' || zone[1] == '-') && isDigit(zone[2]) && zone[4] == ':' { // Serilog
		end += len(" +00:00")
	}
	return end
}

// withYear puts a time that has no year into the last one in which it is not after the present.
func withYear(t, present time.Time) time.Time {
	if t.Year() != 4 || present.Year() < 2000 {
		return t
	}
	const ahead = 48 * time.Hour // A dump's objects can be older than its logs.
	if t = t.AddDate(present.Year()-4, 0, 0); t.Sub(present) > ahead {
		return t.AddDate(-1, 0, 0)
	}
	return t
}

// parseTime returns the zero time for a stamp of no known form. klog's has no year, and gets year 4.
func parseTime(stamp []byte) time.Time {
	text := string(stamp)
	switch {
	case len(text) >= dateAndTime && text[13] == ':':
		if text[10] != 'T' || text[4] != '-' {
			text = strings.ReplaceAll(text[:10], "/", "-") + "T" + strings.ReplaceAll(text[11:], " ", "")
		}
		for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"} {
			if t, err := time.Parse(layout, text); err == nil {
				return t.UTC()
			}
		}
	case len(text) > 8 && text[4] == ' ':
		t, _ := time.Parse("2006 0102 15:04:05", "0004 "+text)
		return t
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || seconds < 1e9 || seconds > 1e19 {
		return time.Time{}
	}
	for seconds > 1e10 { // Milliseconds, or finer.
		seconds /= 1000
	}
	return time.UnixMicro(int64(seconds * 1e6)).UTC()
}
