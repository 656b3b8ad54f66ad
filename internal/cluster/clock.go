package cluster

import (
	"net/http"
	"time"
)

// noteDate keeps how far the server's clock is from this machine's. The header has whole seconds, and an
// answer takes time, so a small difference is taken for none.
func (c *Client) noteDate(resp *http.Response) {
	const noise = 2 * time.Second
	date, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		return
	}
	skew := time.Until(date.Add(time.Second / 2))
	if skew.Abs() < noise {
		skew = 0
	}
	c.skew.Store(int64(skew))
}

// now returns the time on the server.
func (c *Client) now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }
