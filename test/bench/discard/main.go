// Command discard is the floor for a sweep: it fetches the metadata of every object, as gzipped
// protobuf and with one request a type, and throws the bytes away without unzipping them.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	if err := run(); err != nil {
		log.Println(err)
		os.Exit(2)
	}
}

func run() error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(64)
	for _, list := range lists {
		root := "/apis/"
		if !strings.Contains(list.GroupVersion, "/") {
			root = "/api/"
		}
		for _, r := range list.APIResources {
			if r.Kind != "Event" && slices.Contains(r.Verbs, "watch") {
				group.Go(func() error { return fetch(client, config.Host+root+list.GroupVersion+"/"+r.Name) })
			}
		}
	}
	return group.Wait()
}

func fetch(client *http.Client, url string) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
