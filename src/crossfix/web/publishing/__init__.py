"""What leaves the app: images, the map, the feed and the exports."""
