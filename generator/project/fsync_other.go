//go:build !darwin

package project

import "os"

func syncFile(file *os.File) error { return file.Sync() }

// emptyDriveCache does nothing here, since File.Sync has already flushed the drive's cache. Only macOS needs a separate step.
func emptyDriveCache(string) error { return nil }
