"""What cameras and microphones write."""
