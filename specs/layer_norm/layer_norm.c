#include <math.h>

void layer_norm(float *y, float *mean, float *rstd, const float *x, const float *w, const float *b, int rows, int cols) {
    for (int row = 0; row < rows; row++, x += cols, y += cols) {
        float sum = 0, squares = 0;
        for (int i = 0; i < cols; i++) sum += x[i];
        mean[row] = sum / cols;
        for (int i = 0; i < cols; i++) squares += (x[i] - mean[row]) * (x[i] - mean[row]);
        rstd[row] = 1 / sqrtf(squares / cols + 1e-5f);
        for (int i = 0; i < cols; i++) y[i] = (x[i] - mean[row]) * rstd[row] * w[i] + b[i];
    }
}
