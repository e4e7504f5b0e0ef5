# Compiles the numeric code once per precision and instruction set, and adds it to core_objects.
