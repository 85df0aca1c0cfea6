//resgen:optional

package service

import "slices"

// Inventory lists the roles and workers that this process runs: those that were added, and that the ROLE variable doesn't exclude.
type Inventory struct {
	Roles   []string
	Workers map[string]Worker
}

// InventoryOf returns the roles and workers that have been added so far.
func InventoryOf(s *Service) Inventory {
	wanted := s.wantedRoles()
	isLeftOut := func(role string) bool { return len(wanted) > 0 && !hasRole(wanted, role) }
	parts := Inventory{Roles: slices.DeleteFunc(append([]string{}, s.roles...), isLeftOut), Workers: map[string]Worker{}}
	for _, worker := range s.workers {
		parts.Workers[worker.name] = worker.part
	}
	return parts
}
