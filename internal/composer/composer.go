// Package composer is templates and drafts.
package composer

// Service is safe for concurrent use.
type Service struct{}
