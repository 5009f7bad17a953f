"""The nearest places within a radius.

Prints:
    Notre-Dame 0.4 km
    Louvre 1.2 km
    From the Louvre to Versailles: 17 km
"""

import russet

r = russet.Redis(decode_responses=True)

PLACES = {  # Longitude comes first.
    "Louvre": (2.3376, 48.8606),
    "Notre-Dame": (2.3499, 48.8530),
    "Eiffel Tower": (2.2945, 48.8584),
    "Versailles": (2.1204, 48.8049),
}
for name, (longitude, latitude) in PLACES.items():
    r.geoadd("places", (longitude, latitude, name))

nearby = r.geosearch(
    "places", longitude=2.3522, latitude=48.8566, radius=3, unit="km", sort="ASC", withdist=True
)
for name, distance in nearby:
    print(f"{name} {distance:.1f} km")
print(f"From the Louvre to Versailles: {r.geodist('places', 'Louvre', 'Versailles', 'km'):.0f} km")
