import { defineSessionValue, type FileView, type FileViewRegistry } from 'taploop/kit'

/** The formats that one session's `Read` shows other than as lines. */
export class ViewRegistry implements FileViewRegistry {
  #views: readonly FileView[] = []

  register(view: FileView): () => void {
    this.#views = this.#views.concat(view)
    return () => {
      this.#views = this.#views.filter(each => each !== view)
    }
  }

  find(path: string): FileView | undefined {
    return this.#views.findLast(({ extension }) => path.toLowerCase().endsWith(extension))
  }
}

export const fileViews = defineSessionValue<ViewRegistry>()
