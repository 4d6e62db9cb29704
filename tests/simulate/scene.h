// A program of small scenes. The first argument names one, and a second turns its fault on.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define EXPECT(condition) if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(9)
#define OK(call) EXPECT(!(call))
#define GIVES(error, call) EXPECT((call) == error)

struct Scene {
    static Scene *last;
    Scene(const char *name, void (*play)(bool)) : name(name), play(play), next(last) { last = this; }
    const char *name;
    void (*play)(bool);
    Scene *next;
} *Scene::last;
#define SCENE(name) void name(bool); Scene scene_##name(#name, name); void name(bool bug)

int main(int count, char **words) {
    for (Scene *scene = Scene::last; scene; scene = scene->next)
        if (!strcmp(scene->name, words[1])) return scene->play(count > 2), 0;
    return 8;
}
