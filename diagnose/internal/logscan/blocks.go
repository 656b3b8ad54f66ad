package logscan

import (
	"bytes"
	"strconv"
)

// blockStart ends the line on which klog starts a value of several lines. Each of those starts with a tab, and " >" ends them.
var blockStart = []byte("=<\n")

// joinBlocks returns text with each such value in quotes, on its entry's first line. Empty lines keep the numbers
// of the later ones right. whole is false if the last block has not ended.
func joinBlocks(text []byte) (joined []byte, whole bool) {
	if !bytes.Contains(text, blockStart) {
		return text, true
	}
	var value [][]byte
	inBlock, held := false, 0
	for line := range bytes.Lines(text) {
		if inBlock {
			content := line[stampLength(line):]
			if rest, goesOn := bytes.CutPrefix(bytes.TrimLeft(content, " "), []byte("\t")); goesOn {
				value, held = append(value, bytes.TrimSpace(rest)), held+1
				continue
			}
			joined = strconv.AppendQuote(joined, string(bytes.Join(value, []byte("; "))))
			if rest, ends := bytes.CutPrefix(bytes.TrimLeft(content, " "), []byte(">")); ends {
				line, held = rest, held+1
			} else {
				joined = append(joined, '\n')
			}
		}
		if inBlock, value = bytes.HasSuffix(line, blockStart), nil; inBlock {
			joined = append(joined, line[:len(line)-len("<\n")]...)
			continue
		}
		joined, held = append(append(joined, line...), bytes.Repeat([]byte{'\n'}, held)...), 0
	}
	if inBlock {
		return text, false
	}
	return joined, true
}
