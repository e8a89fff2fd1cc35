//! What one container instance printed, and the verdict on its exit.
