// Package conformance runs Gateway API's own suite, as it is. Flags give it every option.
//
// The test has a build tag, since go vet would otherwise spend minutes on the Kubernetes client.
package conformance
