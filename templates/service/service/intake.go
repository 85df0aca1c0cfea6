//resgen:optional

package service

// SetIntakeValue adds a value to the intake context of every Worker.
func (s *Service) SetIntakeValue(key, value any) {
	s.mustNotBeRunning("an intake value")
	s.intakeValues = append(s.intakeValues, [2]any{key, value})
}
