package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
)

// serverVersion asks once, and returns nil if the server does not say.
func (c *Client) serverVersion(ctx context.Context) *version.Version {
	c.versionMu.Lock()
	defer c.versionMu.Unlock()
	if !c.versionRead {
		info, _ := doJSON[struct {
			GitVersion string `json:"gitVersion"`
		}](ctx, c, request{path: "/version", accept: runtime.ContentTypeJSON, once: true})
		c.version, _ = version.ParseGeneric(info.GitVersion)
		c.versionRead = ctx.Err() == nil
	}
	return c.version
}

func (c *Client) chunkSize(ctx context.Context) int {
	if c.ChunkSize != ByVersion {
		return c.ChunkSize
	}
	if v := c.serverVersion(ctx); v != nil && v.AtLeast(version.MajorMinor(1, 31)) {
		return DefaultChunkSize
	}
	return smallChunkSize
}
