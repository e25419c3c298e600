interface ReferencePhoto {
  id: string;
  /** Of the leaf class that it shows. */
  code: string;
  /** Absent until it is downloaded. */
  blob?: Blob;
}

interface Settings {
  [key: `referencePhotos/${string}`]: ReferencePhoto[];
}
